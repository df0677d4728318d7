#include "trace/check.h"

#include <array>

#include "base/error.h"
#include "base/thread_pool.h"
#include "trace/copy.h"
#include "trace/state.h"

namespace lockstep::trace {
namespace {

void check_contents(const Reader& reader) {
  const std::vector<PageEntry>& pages = reader.index().pages;
  ThreadPool().for_each(pages.size(), [&](size_t index) {
    std::array<uint8_t, page_size> page;
    reader.read_page(pages[index].hash, page);
  });
  State state;
  reader.for_each_event([&](const Event& event) {
    try {
      state.apply(event);
      for (const Hash& hash : pages_needed(event, reader.header().goldens)) {
        if (!reader.has_page(hash)) fail("the page {} is missing", to_string(hash));
      }
    } catch (const Error& error) {
      fail("{} is damaged: {}", reader.file().path().string(), error.what());
    }
    return true;
  });
}

}  // namespace

const char* to_string(Health health) {
  return std::array{"sound", "incomplete", "damaged"}.at(static_cast<size_t>(health));
}

CheckResult check(const Reader& reader) {
  const std::string name = reader.file().path().string();
  const Scan scan = scan_chunks(reader.file());
  if (!scan.damage.empty()) return {Health::damaged, scan.damage};
  if (!scan.cut_off && read_index(reader.file()) != scan.index) {
    return {Health::damaged, name + " is damaged: its index does not match its chunks"};
  }
  try {
    check_contents(reader);
  } catch (const Error& error) {
    return {Health::damaged, error.what()};
  }
  if (!scan.index.ending.complete)
    return {Health::incomplete, name + " is incomplete: " + scan.index.ending.reason};
  return {};
}

}  // namespace lockstep::trace
