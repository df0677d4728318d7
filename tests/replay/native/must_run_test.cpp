// A run passes only if the ports that the user means to test have run, and were judged.

#include "tests/replay/native/native_rig.h"
#include "tools/extract/extract.h"

namespace lockstep::test {
namespace {

using compare::Verdict;

/// A launch of `first` and one of `second`, with a sound port of the former.
struct TwoKernels {
  TraceBuilder builder;
  std::filesystem::path trace;
  Natives natives;

  TwoKernels() {
    const auto buffer = builder.buffer(first_address, 4);
    uint32_t count = 0;
    for (const char* name : {"first", "second"}) {
      const auto kernel = builder.kernel(builder.module(named(name, increment)), name, {8, 8});
      builder.launch(kernel, pack(first_address, first_address), {{buffer, 0, pack(++count)}});
    }
    trace = builder.finish();
    natives.put("first.ptx", named("first", increment));
  }

  replay::Result replay(replay::Options options = {}) const {
    options.native = natives.path();
    return run(trace, options);
  }
};

TEST_CASE_METHOD(TwoKernels, "a port under a wrong name keeps the run from passing") {
  const std::string name =
      GENERATE("second.PTX", "second.ptx.txt", "second.hsaco", "secnod.py", "second", "draft/second.ptx");
  natives.put(name, named("second", "trap;"));
  const replay::Result result = replay();
  CHECK(result.verdict() == Verdict::incomplete);
  CHECK_THAT(all_of(result.shortfalls), contains(name + " replaces nothing"));
  CHECK(replay({.require_native = false}).verdict() == Verdict::pass);
}

TEST_CASE_METHOD(TwoKernels, "a file under any name ports the kernels that it has") {
  natives.put(GENERATE("Second.ptx", "secnod.ptx"), named("second", "trap;"));
  CHECK(replay().verdict() == Verdict::mismatch);
  natives.put("again.ptx", named("first", increment));
  CHECK_THROWS_WITH(replay(), contains("two ports of first"));
}

TEST_CASE_METHOD(TwoKernels, "twins, helpers and ports for other traces do no harm") {
  for (const char* name :
       {"first.hip", "first.cu", "first.ptx.orig", "._first.ptx", "_helper.py", "notes.txt"})
    natives.put(name, "#include \"shared.hip\"\n");
  natives.put("shared.hip", "");
  CHECK(replay().verdict() == Verdict::pass);

  natives.put("third.ptx", named("third", increment));
  CHECK(replay().verdict() == Verdict::incomplete);
  natives.put("d4r-kernels.txt",
              manifest_line("first", named("first", increment)) + manifest_line("third", ""));
  CHECK(replay().verdict() == Verdict::pass);
}

TEST_CASE_METHOD(TwoKernels, "an extract takes the ports of its source") {
  natives.put("second.ptx", named("second", increment));
  const std::filesystem::path source = std::exchange(trace, builder.folder() / "extract.lockstep");
  tools::extract(trace::Reader(source), {.steps = {1, 1}}, trace);
  CHECK(replay().verdict() == Verdict::pass);
  natives.put("third.ptx", named("third", increment));
  CHECK(replay().verdict() == Verdict::incomplete);
}

TEST_CASE_METHOD(TwoKernels, "a port that ran but was not judged does not count") {
  const replay::Result result = replay(
      {.mode = compare::Mode::chained, .selection = {.kernels = {.only = {GENERATE("first", "second")}}}});
  CHECK((result.verdict() == Verdict::pass) == (result.kernels.at(0).name == "first"));
}

TEST_CASE_METHOD(TwoKernels, "a folder that is empty, or asked for and not there, is no pass") {
  const auto shortfalls = [&](const replay::Options& options) { return all_of(replay(options).shortfalls); };
  CHECK_THAT(shortfalls({.native_target = "sm_90"}), contains("sm_90, which is not there"));
  CHECK_THAT(shortfalls({.native_fp8 = true}), contains("sm_89-fp8, which is not there"));
  CHECK_THAT(shortfalls({.native_accuracy = true}), contains("accuracy, which is not there"));

  natives.put("sm_89/second.ptx", named("second", increment));
  CHECK_THAT(shortfalls({}), contains("first.ptx replaces nothing"));
  natives.put("d4r-kernels.txt", manifest_line("first", named("first", increment)));
  CHECK_THAT(shortfalls({}), contains("sm_89 was passed over"));

  const Natives empty;
  CHECK_THAT(all_of(run(trace, {.native = empty.path()}).shortfalls), contains("holds no port"));
}

}  // namespace
}  // namespace lockstep::test
