// Checkpoints: what version 3 of the format adds.

#include <random>

#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"
#include "trace/check.h"
#include "trace/checkpointer.h"
#include "trace/seek.h"
#include "trace/storage/tables.h"
#include "trace/summary.h"

using namespace lockstep;
using namespace lockstep::trace;
using test::contains;
using test::pack;
using test::TraceBuilder;

namespace {

namespace fs = std::filesystem;
constexpr uint64_t base = 0x7f0000000000;

/// All that a State holds, but for the kernels of unloaded modules.
Bytes contents_of(const State& state) {
  std::vector<Event> events;
  for (const auto& [id, loaded] : state.modules()) events.emplace_back(loaded);
  for (const auto& [id, kernel] : state.kernels()) {
    if (state.modules().contains(kernel.module)) events.emplace_back(kernel);
  }
  for (const auto& [handle, object] : state.objects()) events.emplace_back(object);
  for (const auto& [id, live] : state.resources()) {
    events.emplace_back(live.resource);
    for (const auto& [page, hash] : live.pages) events.emplace_back(Contents{{{id, page, hash}}});
  }
  for (const auto& [allocation, ids] : state.allocations()) {
    for (const ResourceId id : ids) events.emplace_back(DestroyResource{id});
  }
  if (state.blind_spot()) events.emplace_back(*state.blind_spot());
  return encode(events);
}

/// Ids and addresses are few, so that they are used again, and things die in any order. Most are not valid.
Event random_event(std::mt19937& random, uint64_t step) {
  const auto pick = [&](uint32_t count) { return static_cast<uint32_t>(1 + random() % count); };
  const auto page = [&] {
    return PageChange{pick(6), pick(2) - 1, pick(4) == 1 ? zero_page() : Hash{random()}};
  };
  const uint32_t level = pick(2) - 1;
  const ArrayShape shape = ArrayShape{{}, 8, 2}.level(level);
  Resource buffer{.id = pick(6), .size = 2 * page_size, .address = base * pick(4), .allocation = pick(3) - 1};
  Resource variable{.id = pick(6),
                    .kind = ResourceKind::variable,
                    .size = 2 * page_size,
                    .address = base * pick(4),
                    .module = pick(2)};
  switch (pick(13)) {
    case 1: return Module{pick(2)};
    case 2: return UnloadModule{pick(2)};
    case 3: return buffer;
    case 4: return variable;
    case 5:
      return Resource{.id = pick(6),
                      .kind = ResourceKind::array,
                      .size = shape.bytes(),
                      .shape = shape,
                      .level = Level{level, 2}};
    case 6: return Object{pick(3), pick(6), Sampler(), LinearView{.width = 1}};
    case 7: return Object{pick(3), pick(6), Sampler(), {}, pick(2) == 1};
    case 8: return DestroyObject{pick(3)};
    case 9: return Contents{{page()}};
    case 10: return Step{.number = step, .operation = UnmodelledCall{"call"}, .changes = {page()}};
    case 11: return BlindSpot{"call", std::to_string(step)};
    default: return DestroyResource{pick(6)};
  }
}

/// Each step launches and comes with a call and an allocation that it frees.
fs::path write_steps(TraceBuilder& builder, uint32_t count) {
  const KernelId kernel = builder.kernel(builder.module(".version 8.0\n.target sm_89\n.entry k()"), "k", {4});
  const ResourceId output = builder.buffer(base, 4);
  for (uint32_t step = 1; step <= count; ++step) {
    builder.writer().log({"cuLaunchKernel"});
    const ResourceId scratch = builder.buffer(2 * base, 4);
    builder.launch(kernel, pack(step), {{output, 0, pack(step % 7)}});
    builder.event(DestroyResource{scratch});
    if (step % 10 == 0) builder.next_frame();
  }
  return builder.finish();
}

/// Replaces a chunk's payload, with every checksum right, and drops what follows.
void end_with(const fs::path& path, uint64_t offset, ChunkKind kind, const Bytes& payload) {
  Bytes bytes = read_file(path);
  bytes.resize(offset);
  const Bytes header = pack(kind, static_cast<uint32_t>(payload.size()), hash64(payload));
  for (const Bytes& part : {header, pack(hash64(header, offset)), payload})
    bytes.insert(bytes.end(), part.begin(), part.end());
  write_file(path, bytes);
}

void flip(const fs::path& path, uint64_t offset) {
  Bytes bytes = read_file(path);
  bytes[offset + chunk_header_size] ^= 1;
  write_file(path, bytes);
}

}  // namespace

TEST_CASE("a checkpoint's events give the state that all events give, whatever outlives what") {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    std::mt19937 random(seed);
    State walked;
    Checkpointer checkpointer;
    size_t longest = 0;
    for (uint64_t step = 1; step < 3000; ++step) {
      const Event event = random_event(random, step);
      try {
        walked.apply(event);
      } catch (const Error&) {
        continue;
      }
      checkpointer.take(event);
      if (!std::holds_alternative<Step>(event)) continue;
      const Checkpoint checkpoint = checkpointer.make({});
      State loaded;
      for (const Event& part : checkpoint.events) loaded.apply(part);
      INFO("seed " << seed << ", step " << step);
      REQUIRE(contents_of(loaded) == contents_of(walked));
      longest = std::max(longest, checkpoint.events.size());
    }
    CHECK(longest > 10);
    CHECK(longest < 50);
  }
}

TEST_CASE("a summary, and a step, cost only the chunks since a checkpoint") {
  TraceBuilder builder(Goldens::steps, 0);
  const fs::path path = write_steps(builder, 200);
  const Reader reader(path);
  REQUIRE(reader.index().event_chunks.size() > 600);
  const Summary summary = summarise(reader);
  CHECK(std::tie(summary.kernels.at(0).launches, summary.kernels.at(0).has_ptx, summary.problem) ==
        std::tuple(200, true, ""));
  CHECK(reader.chunks_decoded() <= 1);
  for (const uint64_t number : {2, 100, 200}) {
    const uint64_t before = reader.chunks_decoded();
    uint64_t reached = 0;
    for_each_event_from(reader, checkpoint_before(reader, number), [&](const Event& event) {
      if (const auto* step = std::get_if<Step>(&event)) reached = step->number;
      return reached < number;
    });
    CHECK(reached == number);
    CHECK(reader.chunks_decoded() == before + 3);
  }
  CHECK(check(reader).health == Health::sound);
  CHECK(load<uint32_t>(&read_file(path)[12]) == format_version);
}

TEST_CASE("a trace that is cut off keeps its checkpoints, and skimming it counts as scanning does") {
  TraceBuilder builder(Goldens::steps, 4096);
  const fs::path path = write_steps(builder, 100);
  const Bytes whole = read_file(path);
  for (size_t size = whole.size() / 3; size < whole.size(); size += 97) {
    write_file(path, ByteView(whole).first(size));
    const Reader reader(path);
    REQUIRE(reader.index() == scan_chunks(reader.file()).index);
    REQUIRE_FALSE(last_checkpoint(reader).is_start());
    REQUIRE(summarise(reader).kernels.at(0).launches == reader.totals().steps);
    REQUIRE(check(reader).health == Health::incomplete);
  }
}

TEST_CASE("no checkpoint leads past damaged events, and a damaged one is passed over") {
  TraceBuilder builder(Goldens::steps, 4096);
  const fs::path path = write_steps(builder, 100);
  const Index index = Reader(path).index();
  SECTION("events") {
    flip(path, index.event_chunks[index.checkpoints[1].position.event_chunks].offset);
    const Reader reader(path);
    CHECK(last_checkpoint(reader).position == index.checkpoints[1].position);
    CHECK_THAT(summarise(reader).problem, contains("wrong checksum"));
    CHECK_THROWS_AS(take_census(reader), Damaged);
  }
  SECTION("a checkpoint") {
    flip(path, index.checkpoints.back().offset);
    const Reader reader(path);
    CHECK(last_checkpoint(reader).position == index.checkpoints.rbegin()[1].position);
    CHECK(take_census(reader).totals.steps == 100);
    CHECK_THROWS_AS(reader.verify_checksums(), Damaged);
  }
  CHECK(check(Reader(path)).health == Health::damaged);
}

TEST_CASE("a checkpoint with the right checksums is still held to the events") {
  TraceBuilder builder(Goldens::steps, 4096);
  const fs::path path = write_steps(builder, 30);
  const CheckpointEntry entry = Reader(path).index().checkpoints.front();
  const Checkpoint right = checkpoint_before(Reader(path), entry.position.last_step + 1);
  const auto with = [&](const auto& change) {
    Checkpoint changed = right;
    change(changed);
    end_with(path, entry.offset, ChunkKind::checkpoint, to_payload(changed));
    return std::pair(!last_checkpoint(Reader(path)).is_start(), check(Reader(path)).health);
  };
  const std::pair refused(false, Health::damaged);
  CHECK(with([](Checkpoint&) {}) == std::pair(true, Health::incomplete));
  CHECK(with([](Checkpoint& stale) { ++stale.position.digest; }) == refused);
  CHECK(with([](Checkpoint& wrong) { wrong.events.emplace_back(DestroyResource{99}); }) == refused);
  CHECK(with([](Checkpoint& wrong) { wrong.events.emplace_back(Step{.number = 1}); }) == refused);
  CHECK(with([](Checkpoint& wrong) { wrong.census.kernels[0].load = 2; }) == refused);
  CHECK(with([](Checkpoint& wrong) { wrong.census.steps.last = wrong.position.last_step = 0; }) == refused);
  CHECK(with([](Checkpoint& wrong) { wrong.events.pop_back(); }).second == Health::damaged);
  CHECK(with([](Checkpoint& wrong) { ++wrong.census.kernels[0].launches; }).second == Health::damaged);
}

TEST_CASE("no checkpoint follows an event that cannot be") {
  TraceBuilder builder(Goldens::steps, 0);
  builder.event(DestroyResource{7});
  CHECK(Reader(write_steps(builder, 3)).index().checkpoints.empty());
}

TEST_CASE("checkpoints of a large state are rare") {
  TraceBuilder builder(Goldens::steps, 4096);
  for (uint64_t live = 0; live < 500; ++live) builder.buffer(3 * base + 8 * live, 4);
  CHECK(Reader(write_steps(builder, 1000)).index().checkpoints.size() == 2);
}
