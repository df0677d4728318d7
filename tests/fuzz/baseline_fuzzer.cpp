// A gate's baselines.

#include "tests/fuzz/harness.h"
#include "tools/gate/baseline.h"

namespace lockstep::fuzz {
namespace {

gate::RunResult sample_run() {
  gate::RunResult run{.name = "run", .result = {{.steps = {2, 1}}, {.engine = "cpu", .ran_on = {"CPU"}}}};
  run.result.kernels = {{"k", {2, 1}, 1, {4, true, false, 0.5, 0.5, 40}, 0, 0, 2, 0.25}};
  return run;
}

}  // namespace

void test(ByteView input) {
  gate::Baseline baseline(std::string(as_text(input)), "baseline.json");
  gate::RunResult run = sample_run();
  baseline.judge(run, {});
  baseline.accept(run);
  require(attempt([&] { gate::Baseline(baseline.text(), "baseline.json").judge(run = sample_run(), {}); }),
          "a baseline reads as it was written");
  require(run.worse.empty(), "what was accepted is not worse");
}

std::vector<Bytes> make_seeds() {
  gate::Baseline baseline("", "baseline.json");
  baseline.accept(sample_run());
  return {to_bytes(baseline.text())};
}

}  // namespace lockstep::fuzz
