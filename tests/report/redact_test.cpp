#include "report/redact.h"

#include "base/serialize.h"
#include "tests/support/catch.h"

using namespace lockstep;
using test::contains;

namespace {

const std::string quoted = "weight 1234.5 does not fit";

gate::RunResult run_that_quotes() {
  compare::StepResult step{
      .kernel = "blur", .reason = quoted, .fallback = quoted, .on_cpu = quoted, .label = quoted};
  step.digest = {987654321, 987654321};
  gate::RunResult run{.name = "nightly", .error = quoted};
  replay::Result& result = run.result;
  result.kernels = {{.name = "blur", .worst = {.max_abs = 1234.5}, .seconds = 0.75}};
  result.unchecked = {step};
  result.fallbacks = result.on_cpu = {{"blur", quoted}};
  result.shortfalls = {quoted, compare::plain("step {} failed: ", 3) + quoted, "a literal"};
  result.notes = {quoted};
  return run;
}

std::string all_of(const gate::RunResult& run) {
  return std::string(as_text(serialize(run, Encoding::json)));
}

}  // namespace

TEST_CASE("redaction keeps names, times and plain words, and no other text") {
  gate::RunResult run = run_that_quotes();
  REQUIRE_THAT(all_of(run), contains("1234") && contains("987654321"));
  report::redact(run);
  CHECK_THAT(all_of(run), !contains("1234") && !contains("weight") && !contains("987654321"));
  CHECK(run.name == "nightly");
  CHECK(!run.error.empty());
  CHECK(run.result.kernels.at(0).name == "blur");
  CHECK(run.result.kernels.at(0).seconds == 0.75);
  CHECK(to_string(run.result.shortfalls.at(0)) == "the reason is redacted");
  CHECK(to_string(run.result.shortfalls.at(1)) == "step 3 failed: the reason is redacted");
  CHECK(to_string(run.result.shortfalls.at(2)) == "a literal");
}

TEST_CASE("a baseline's figures are rounded to the worse side") {
  gate::RunResult run = run_that_quotes();
  run.result.kernels.at(0).worst.psnr = 41.9;
  report::round_figures(run);
  CHECK(run.result.kernels.at(0).worst.max_abs == 2048);
  CHECK(run.result.kernels.at(0).worst.psnr == 41);
  CHECK(run.error == quoted);
}
