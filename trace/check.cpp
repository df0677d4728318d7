#include "trace/check.h"

#include <array>

#include "base/error.h"
#include "base/thread_pool.h"
#include "trace/checkpointer.h"
#include "trace/copy.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

void check_pages(const Reader& reader) {
  const std::vector<PageEntry>& pages = reader.index().pages;
  ThreadPool().for_each(pages.size(), [&](size_t index) {
    std::array<uint8_t, page_size> page;
    reader.read_page(pages[index].hash, page);
  });
}

void check_checkpoint(const Reader& reader, const CheckpointEntry& entry, Checkpointer& walked) {
  try {
    const Checkpoint stored = checkpoint_in(read_payload(reader.file(), entry.offset, ChunkKind::checkpoint));
    const Checkpoint expected =
        walked.make(std::span(reader.index().event_chunks).first(entry.position.event_chunks));
    if (stored.position != entry.position || encode(stored) != encode(expected))
      fail("a checkpoint does not hold the state that the events lead to");
  } catch (const Error& error) {
    throw Damaged(describe_damage(reader.file(), entry.offset, error));
  }
}

}  // namespace

void check_events(const Reader& reader) {
  const std::string name = reader.file().path().string();
  const Index& index = reader.index();
  Checkpointer walked;
  auto checkpoint = index.checkpoints.begin();
  for (size_t chunks = 1; chunks <= index.event_chunks.size(); ++chunks) {
    for (const Event& event : reader.read_events(index.event_chunks[chunks - 1])) {
      try {
        walked.take(event);
        for (const Hash& hash : pages_needed(event, reader.header().goldens)) {
          if (!reader.has_page(hash)) fail("the page {} is missing", to_string(hash));
        }
      } catch (const Error& error) {
        fail<Damaged>("{} is damaged: {}", name, error.what());
      }
    }
    if (checkpoint != index.checkpoints.end() && checkpoint->position.event_chunks == chunks)
      check_checkpoint(reader, *checkpoint++, walked);
  }
  if (checkpoint != index.checkpoints.end())
    fail<Damaged>("{} is damaged: a checkpoint is out of place", name);
}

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
    check_pages(reader);
    check_events(reader);
  } catch (const Error& error) {
    return {Health::damaged, error.what()};
  }
  if (!scan.index.ending.complete)
    return {Health::incomplete, name + " is incomplete: " + scan.index.ending.reason};
  return {};
}

}  // namespace lockstep::trace
