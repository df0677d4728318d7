#include "tools/diff/diff.h"

#include "tests/replay/rig.h"
#include "tools/save/save.h"

namespace lockstep::test {
namespace {

using compare::Verdict;
using trace::Goldens;

/// One way in which a small program may have run.
struct Program {
  Goldens goldens = Goldens::steps;
  uint64_t shift = 0;  ///< Of its addresses.
  uint64_t size = 16;
  uint32_t input = 4;
  uint32_t output = 5;
  uint32_t scalar = 0;
  uint32_t padding = 0;
  uint32_t threads = 1;
  uint64_t target = 0;
  std::string kernel = "k";
  bool reads_back = true;
  bool complete = true;
};

std::filesystem::path record(TraceBuilder& builder, const Program& program) {
  const uint64_t first = first_address + program.shift;
  const uint64_t second = second_address + program.shift;
  const auto result = builder.buffer(first, program.size);
  const auto input = builder.buffer(second, 16);
  builder.upload(input, 0, pack(program.input, 0U, first + 8));
  builder.launch(builder.kernel(builder.module(ptx_kernel(increment)), program.kernel, {8, 8, 4, 12}),
                 pack(first + program.target, second, program.scalar, 0U, program.padding, 0U, 0U),
                 {{result, 0, pack(program.output, 1U)}}, program.threads);
  if (program.reads_back) builder.readback(result, 0, 4);
  return builder.finish({.complete = program.complete});
}

replay::Result diff(const Program& golden, const Program& actual, const replay::Options& options = {}) {
  TraceBuilder first(golden.goldens);
  TraceBuilder second(actual.goldens);
  return tools::diff(trace::Reader(record(first, golden)), trace::Reader(record(second, actual)), options);
}

TEST_CASE("two runs agree in spite of other addresses and padding") {
  CHECK(diff({}, {.shift = 0x200000, .padding = 0xdead}).verdict() == Verdict::pass);
  CHECK(diff({}, {.goldens = Goldens::hashes}).verdict() == Verdict::pass);
  CHECK(diff({.goldens = Goldens::readbacks}, {.shift = 0x200000}).verdict() == Verdict::pass);
}

TEST_CASE("a pointer across the edge of a page is no difference, unless it points elsewhere") {
  const auto store_pointer = [](TraceBuilder& builder, uint64_t address, uint64_t target) {
    builder.upload(builder.buffer(address, 2 * trace::page_size), trace::page_size - 4,
                   pack(address + target));
    return trace::Reader(builder.finish());
  };
  for (const uint64_t target : {8, 16}) {
    TraceBuilder first;
    TraceBuilder second;
    const replay::Result result = tools::diff(store_pointer(first, first_address, 8),
                                              store_pointer(second, first_address + 0x100200000, target), {});
    CHECK(result.verdict() == (target == 8 ? Verdict::pass : Verdict::mismatch));
  }
}

TEST_CASE("the first call that differs is named, and what follows it is unchecked") {
  const std::vector<std::tuple<Program, uint64_t, std::string>> cases{
      {{.size = 32}, 1, "creates buffer"},
      {{.scalar = 1}, 2, "parameter 2 differs"},
      {{.threads = 2}, 2, "block 2x1x1"},
      {{.shift = 0x200000, .target = 4}, 2, "parameter 0 points elsewhere"},
      {{.kernel = "other"}, 2, "the other other"},
      {{.reads_back = false}, 3, "ends before it"},
  };
  for (const auto& [program, step, saying] : cases) {
    const replay::Result result = diff({}, program);
    REQUIRE(steps_of(result.mismatches) == Steps{step});
    CHECK_THAT(result.mismatches[0].reason, contains(saying));
    CHECK(result.steps.unchecked == 3 - step);
  }
  CHECK(steps_of(diff({.reads_back = false}, {}).mismatches) == Steps{3});
  CHECK(diff({}, {.reads_back = false, .complete = false}).verdict() == Verdict::incomplete);
}

TEST_CASE("the first golden that differs is named at every level") {
  const replay::Result result = diff({}, {.shift = 0x200000, .output = 6, .padding = 1});
  REQUIRE(steps_of(result.mismatches) == Steps{2, 3});
  CHECK(result.mismatches[0].differences.at(0).actual.at(0) == 6);
  CHECK_THAT(result.mismatches[0].reason, contains("parameter 3 differs too"));
  CHECK(diff({}, {.goldens = Goldens::hashes, .output = 6}).mismatches.at(0).step == 2);
  CHECK(diff({}, {.goldens = Goldens::readbacks, .output = 6}).mismatches.at(0).step == 3);
  CHECK(diff({}, {.goldens = Goldens::readbacks, .input = 9}).mismatches.at(0).step == 1);

  const auto policy =
      compare::parse_policy("[[rule]]\nparameter = 0\ntype = \"u32\"\nmax_steps = 1\n", "policy");
  CHECK(diff({}, {.output = 6}, {.policy = policy}).verdict() == Verdict::pass);
  CHECK(diff({}, {.output = 7}, {.policy = policy}).verdict() == Verdict::mismatch);
}

TEST_CASE("what follows a step that cannot be judged is not blamed") {
  const auto policy =
      compare::parse_policy("[[rule]]\nparameter = 0\ntype = \"u32\"\nmax_steps = 1\n", "policy");
  const replay::Result result = diff({}, {.goldens = Goldens::hashes, .output = 6}, {.policy = policy});
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK(steps_of(result.unchecked) == Steps{2, 3});
}

TEST_CASE("data from outside any step is named where it differs") {
  const auto notes = [](uint32_t input) {
    const auto record_with = [](TraceBuilder& builder, uint32_t value) {
      const auto result = builder.buffer(first_address, 4);
      builder.gap({{builder.buffer(second_address, 4), 0, pack(value)}});
      builder.launch(add_kernel(builder, increment), pack(first_address, second_address),
                     {{result, 0, pack(value + 1)}});
      return builder.finish();
    };
    TraceBuilder first;
    TraceBuilder second;
    return tools::diff(trace::Reader(record_with(first, 4)), trace::Reader(record_with(second, input)), {})
        .notes;
  };
  CHECK(notes(4).empty());
  CHECK_THAT(to_string(notes(9).at(0)), contains("buffer 2 (4 bytes) got other data"));
}

std::filesystem::path counting_trace(TraceBuilder& builder, uint32_t golden,
                                     const std::string& body = increment) {
  const auto result = builder.buffer(first_address, 16);
  const auto input = builder.buffer(second_address, 4);
  builder.upload(input, 0, pack(4U));
  builder.launch(add_kernel(builder, body + "st.global.u64 [%a+8], %b;"), pack(first_address, second_address),
                 {{result, 0, pack(golden, 0U, second_address)}});
  builder.readback(result, 0, 4);
  return builder.finish();
}

TEST_CASE("saving gives a trace full goldens, with pointers as they were recorded") {
  TraceBuilder full;
  const trace::Reader expected(counting_trace(full, 5));
  for (const Goldens goldens : {Goldens::steps, Goldens::hashes, Goldens::readbacks}) {
    TraceBuilder builder(goldens);
    const trace::Reader source(counting_trace(builder, 5));
    const auto path = builder.folder() / "saved";
    CHECK(tools::replay_and_save(source, {.engine = "cpu", .relocate = true}, path).verdict() ==
          Verdict::pass);
    const trace::Reader saved(path);
    CHECK(tools::diff(expected, saved, {}).verdict() == Verdict::pass);
    CHECK(run(path, {.mode = compare::Mode::isolated, .selection = {.steps = {3, 3}}}).verdict() ==
          Verdict::pass);
    // Only a hash for every step shows that the results are the recording device's.
    CHECK((saved.device() == source.device()) == (goldens != Goldens::readbacks));
  }
}

TEST_CASE("results that differ are saved as the engine's, and a broken chain replaces nothing") {
  TraceBuilder builder(Goldens::hashes);
  const auto path = builder.folder() / "saved";
  const trace::Reader source(counting_trace(builder, 6));
  CHECK(tools::replay_and_save(source, {.engine = "cpu"}, path).verdict() == Verdict::mismatch);
  CHECK(trace::Reader(path).device().origin == trace::Origin::cpu);
  CHECK(run(path).verdict() == Verdict::pass);

  const Bytes before = read_file(path);
  TraceBuilder broken;
  const replay::Result result =
      tools::replay_and_save(trace::Reader(counting_trace(broken, 5, "trap;")), {.engine = "cpu"}, path);
  CHECK_THAT(to_string(result.shortfalls.at(0)), contains("was not written"));
  CHECK(read_file(path) == before);
  CHECK_THROWS_AS(tools::replay_and_save(source, {.engine = "cpu", .mode = compare::Mode::isolated}, path),
                  Error);
}

}  // namespace
}  // namespace lockstep::test
