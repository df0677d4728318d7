// What a baseline pins, and what a known failure excuses.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/replay/rig.h"
#include "tools/gate/gate.h"

namespace lockstep::test {
namespace {

using gate::Outcome;
using Strings = std::vector<std::string>;

/// Kernels `first`, `second` and `third` each store 1.0 to their parameter 0. They store one more than the
/// integer at their parameter 1, so an error there passes from each to the next.
struct Gated {
  explicit Gated(trace::Goldens goldens = trace::Goldens::steps) : builder(goldens) {
    const trace::ResourceId floats = builder.buffer(first_address, 64);
    const trace::ResourceId count = builder.buffer(second_address, 4);
    uint32_t nth = 0;
    for (const std::string name : {"first", "second", "third"}) {
      const trace::KernelId kernel = builder.kernel(builder.module(source(name, "")), name, {8, 8});
      builder.launch(kernel, pack(first_address + 8 * nth, second_address),
                     {{floats, 8 * nth, pack(1.0F)}, {count, 0, pack(nth + 1)}});
      ++nth;
    }
    run.trace = builder.finish();
  }

  static std::string source(const std::string& name, const std::string& error) {
    std::string text = ptx_kernel(
        ".reg .b32 %n; st.global.f32 [%a], 1.0; ld.global.b32 %n, [%b]; add.u32 %n, %n, 1;"
        "st.global.b32 [%b], %n;" +
        error);
    return text.replace(text.find(" k("), 3, fmt::format(" {}(", name));
  }

  void port(const std::string& name, const std::string& error) const {
    write_file(native / (name + ".ptx"), as_bytes(source(name, error)));
  }

  gate::Share share() const {
    gate::Share share = gate::run_suite({.runs = {run}}, {.meets_baseline = true});
    share.baseline = baseline;
    return share;
  }

  void accept() {
    gate::Share accepted = share();
    baseline = update_baseline(accepted, "baseline.json");
  }

  gate::RunResult judged() const {
    gate::Share result = share();
    judge(result, "baseline.json");
    return result.result.runs.at(0);
  }

  TraceBuilder builder;
  TemporaryFolder native;
  gate::SuiteRun run{.name = "run",
                     .options = {.engine = "cpu", .native = native.path()},
                     .known_failure = "an edge",
                     .allow_other_goldens = true,
                     .margins = {.time_floor = 1000}};
  std::optional<std::string> baseline;
};

const std::string wrong_float = "st.global.f32 [%a], 100.0;";
const std::string wrong_count = "st.global.b32 [%b], 77;";

TEST_CASE("a kernel's largest error hides no other in a baseline") {
  Gated gated;
  gated.port("first", wrong_float);
  gated.accept();
  CHECK(gated.judged().outcome() == Outcome::known_failure);

  SECTION("in another output") {
    gated.port("first", wrong_float + wrong_count);
    const gate::RunResult run = gated.judged();
    CHECK(run.outcome() == Outcome::worse);
    CHECK(run.worse.at(0).output == "parameter 1 (byte 8 of the block)");
  }
  SECTION("or, too small to move its PSNR, in the same") {
    gated.port("first", wrong_float + "st.global.f32 [%a+4], 0f00000001;");
    CHECK(gated.judged().outcome() == Outcome::worse);
  }
  SECTION("nor in a baseline that has no pins") {
    auto document = nlohmann::json::parse(gated.baseline.value());
    document.erase("pins");
    gated.baseline = document.dump();
    CHECK(gated.judged().outcome() == Outcome::known_failure);
    gated.port("first", wrong_float + wrong_count);
    CHECK(gated.judged().outcome() == Outcome::incomplete);
  }
}

TEST_CASE("a baseline pins how many launches ran on cpu") {
  gate::RunResult run{.result = {{.steps = {2}, .kernels = {{.name = "k", .launches = {2}, .on_cpu = 1}}}}};
  gate::Baseline baseline("", "");
  baseline.accept(run);
  run.result.kernels[0].on_cpu = 2;
  gate::Baseline(baseline.text(), "").judge(run, {});
  CHECK(run.worse.at(0).figure == gate::Figure::on_cpu);
}

TEST_CASE("figures with poison are not held against those without") {
  gate::RunResult run{.result = {{.steps = {2}, .kernels = {{.name = "k", .launches = {2}}}}}};
  gate::Baseline baseline("", "");
  baseline.accept(run);
  run.result.poisoned = true;
  run.result.kernels[0].worst.non_finite = 1;
  gate::Baseline(baseline.text(), "").judge(run, {});
  CHECK(run.outcome() == Outcome::incomplete);
  CHECK_THAT(run.shortfalls.at(0), contains("poison"));
}

TEST_CASE("figures of another trace are not called worse") {
  Gated gated;
  gated.port("first", wrong_float);
  gated.accept();
  const Gated recorded_again;
  gated.port("first", wrong_float + wrong_count);
  gated.run.trace = recorded_again.run.trace;
  CHECK(gated.judged().outcome() == Outcome::worse);

  TraceBuilder builder;
  const trace::ResourceId floats = builder.buffer(first_address, 64);
  const trace::ResourceId count = builder.buffer(second_address, 4);
  builder.upload(count, 0, pack(5U));
  builder.launch(builder.kernel(builder.module(Gated::source("first", "")), "first", {8, 8}),
                 pack(first_address, second_address), {{floats, 0, pack(1.0F)}, {count, 0, pack(6U)}});
  gated.run.trace = builder.finish();
  const gate::RunResult run = gated.judged();
  CHECK(run.outcome() == Outcome::incomplete);
  CHECK_THAT(run.shortfalls.at(0), contains("its trace has changed"));
  gated.accept();
  CHECK(gated.judged().outcome() == Outcome::known_failure);
}

TEST_CASE("a known failure excuses the kernels that it names or the baseline pins, or else one") {
  Gated gated;
  gated.port("first", wrong_float);
  gated.port("third", wrong_float);
  CHECK(gated.judged().outcome() == Outcome::failed);
  CHECK(gated.judged().unexcused == Strings{"third"});
  gated.run.known_failure = "`third` is wrong, and has been since first_try";
  CHECK(gated.judged().unexcused == Strings{"first"});
  gated.run.known_failure = "first, third: an edge";
  CHECK(gated.judged().outcome() == Outcome::known_failure);
  gated.run.known_failure = "an edge";
  gated.accept();
  CHECK(gated.judged().outcome() == Outcome::known_failure);
}

TEST_CASE("a known failure in a chain covers the kernels that only inherit its error") {
  Gated gated;
  gated.run.options.mode = compare::Mode::chained;
  gated.port("first", wrong_count);
  CHECK(gated.judged().result.steps.mismatched == 3);
  CHECK(gated.judged().outcome() == Outcome::known_failure);
  gated.port("third", wrong_float);
  CHECK(gated.judged().unexcused == Strings{"third"});

  SECTION("where the goldens can show that") {
    Gated hashes(trace::Goldens::hashes);
    hashes.port("first", wrong_count);
    CHECK(hashes.judged().outcome() == Outcome::incomplete);
    hashes.accept();
    CHECK(hashes.judged().outcome() == Outcome::known_failure);
  }
}

}  // namespace
}  // namespace lockstep::test
