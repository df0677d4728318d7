#include "replay/memory/read_ahead.h"

#include <fstream>

#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"

using namespace lockstep;
using namespace lockstep::test;
using trace::page_size;

namespace {

constexpr uint8_t steps = 40;

/// What a step leaves in one of the buffer's two pages.
Bytes written(uint8_t step, uint8_t page) {
  return Bytes(page_size, 2 * step + page);
}

std::filesystem::path write_steps(TraceBuilder& builder) {
  const trace::ResourceId buffer = builder.buffer(0x100000, 2 * page_size);
  const trace::KernelId kernel = builder.kernel(builder.module("code"), "fill", {});
  for (uint8_t step = 1; step <= steps; ++step)
    builder.launch(kernel, {}, {{buffer, 0, written(step, 0)}, {buffer, page_size, written(step, 1)}});
  return builder.finish();
}

/// Follows the trace as a replay would in which only page 0 differs. Returns the steps that had it at hand.
std::vector<uint64_t> foreseen(const std::filesystem::path& path, unsigned threads,
                               uint64_t first_chunk = 0) {
  const trace::Reader reader(path);
  ThreadPool pool(threads);
  replay::ReadAhead ahead(reader, pool);
  replay::LastSeen last_seen;
  std::vector<uint64_t> found;
  ahead.start_at(first_chunk);
  reader.for_each_event(
      [&](const trace::Event& event) {
        const auto* step = std::get_if<trace::Step>(&event);
        if (step == nullptr) return true;
        ahead.note(*step);
        const auto [id, index, hash] = step->changes.at(0);
        const replay::SharedPage golden(written(step->number, 0));
        if (const replay::SharedPage page = ahead.golden({id, index}, hash); !page.empty()) {
          CHECK(std::memcmp(page.view().data(), golden.view().data(), page_size) == 0);
          CHECK(ahead.golden({id, index}, hash).size() == page_size);
          found.push_back(step->number);
        }
        CHECK(ahead.golden({id, index}, step->changes.at(1).hash).empty());
        CHECK(ahead.golden({id, 1}, step->changes.at(1).hash).empty());
        last_seen.keep({id, index}, {hash, golden, golden});
        ahead.start(last_seen);
        return true;
      },
      first_chunk);
  CHECK(ahead.pages_used() == found.size());
  CHECK(reader.pages_decompressed() == 0);
  return found;
}

}  // namespace

TEST_CASE("a page that differed is read ahead for each later step, whatever the number of cores") {
  TraceBuilder builder(trace::Goldens::steps, 8);
  const std::filesystem::path path = write_steps(builder);
  for (const unsigned threads : {1U, 4U}) CHECK(foreseen(path, threads).size() == steps - 1);

  const trace::Reader reader(path);
  const uint64_t middle = reader.index().event_chunks.size() / 2;
  const uint64_t skipped = reader.index().event_chunks.at(middle).steps_before;
  REQUIRE(skipped > 0);
  CHECK(foreseen(path, 4, middle).size() == steps - skipped - 1);
}

TEST_CASE("a damaged page is not read ahead, so the Reader reports it") {
  TraceBuilder builder;
  const std::filesystem::path path = write_steps(builder);
  const Hash hash = trace::hash_page(written(7, 0));
  const trace::Reader reader(path);
  const auto entry = std::ranges::find(reader.index().pages, hash, &trace::PageEntry::hash);
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(entry->offset + 50) << "damage";

  const std::vector<uint64_t> found = foreseen(path, 4);
  CHECK(found.size() == steps - 2);
  CHECK(std::ranges::count(found, 7) == 0);
  Bytes page(page_size);
  CHECK_THROWS_AS(reader.read_page(hash, page), trace::Damaged);
}
