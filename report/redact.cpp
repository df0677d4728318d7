#include "report/redact.h"

#include <bit>
#include <cmath>

#include "base/serialize.h"

namespace lockstep::report {
namespace {

// Where one side is zero, an error is the other side's value, and its ulps are that value's bits.
// So of any size only the power of two above it is kept.

void blur(double& size) {
  if (size > 0 && std::isfinite(size)) size = std::exp2(std::ceil(std::log2(size)));
}

void blur(uint64_t& steps) {
  if (steps != 0) steps = steps > uint64_t{1} << 63 ? UINT64_MAX : std::bit_ceil(steps);
}

// With one differing value, all the digits of a score would give that value away.

void floor_score(std::optional<double>& score) {
  if (score) score = std::floor(*score * 100) / 100;
}

double ceil_score(double score) {
  return std::ceil(score * 100) / 100;
}

void redact(compare::WorstError& worst) {
  blur(worst.max_abs);
  blur(worst.max_abs_of_peak);
  blur(worst.max_steps);
  worst.psnr = std::floor(worst.psnr);
}

void redact(compare::Metrics& metrics) {
  for (double* size : {&metrics.peak, &metrics.max_abs, &metrics.mean_abs, &metrics.max_rel,
                       &metrics.mean_rel, &metrics.rmse})
    blur(*size);
  blur(metrics.max_steps);
  metrics.psnr = std::floor(metrics.psnr);
  metrics.worst.clear();
  metrics.own_size.reset();
  floor_score(metrics.ssim);
  if (auto& flip = metrics.flip)
    flip = compare::Flip{.mean = ceil_score(flip->mean), .max = ceil_score(flip->max), .hdr = flip->hdr};
}

void redact(std::optional<compare::FileMetrics>& metrics) {
  if (!metrics) return;
  blur(metrics->max_abs);
  metrics->psnr = std::floor(metrics->psnr);
  floor_score(metrics->ssim);
  for (std::optional<double>* score : {&metrics->flip_mean, &metrics->flip_max}) {
    if (*score) *score = ceil_score(**score);
  }
}

constexpr const char* redacted_reason = "the reason is redacted";

void redact(compare::StepResult& step) {
  // An engine's words may quote an instruction, or an address that was computed from data.
  if (!step.reason.empty() && step.operation != compare::Operation::file) step.reason = redacted_reason;
  if (!step.on_cpu.empty()) step.on_cpu = redacted_reason;
  step.approximations.clear();
  step.label.clear();  // A program may put values there.
  if (auto& varies = step.varies_on_reference; varies && varies->max_abs) blur(*varies->max_abs);
  for (compare::Difference& difference : step.differences) {
    difference.golden.clear();
    difference.actual.clear();
    difference.evidence.reset();
    if (difference.metrics) redact(*difference.metrics);
    for (compare::Violation& violation : difference.violations)
      violation.text = "limit '" + violation.limit + "'";
  }
}

void redact_findings(compare::Findings& result) {
  for (auto* steps : {&result.mismatches, &result.unchecked, &result.tolerated}) {
    for (compare::StepResult& step : *steps) redact(step);
  }
  for (compare::KernelTally& kernel : result.kernels) {
    redact(kernel.worst);
    kernel.approximations.clear();
  }
  for (compare::GridCell& cell : result.grid.cells) redact(cell.worst);
  result.notes.emplace_back("redacted: no contents or code, and errors are rounded up to a power of two");
}

/// How many numbers, strings and other plain values a type declares, at any depth.
template <class Value>
constexpr size_t field_count() {
  if constexpr (requires { typename Value::value_type; }) {
    return field_count<typename Value::value_type>();
  } else if constexpr (std::is_aggregate_v<Value>) {
    return []<class... Member>(std::tuple<Member&...>*) {
      return (field_count<Member>() + ...);
    }(static_cast<decltype(members_of(std::declval<Value&>()))*>(nullptr));
  } else {
    return 1;
  }
}

// No type tells whether a field can give contents away, and blanking every new one could change a verdict. So
// the build stops here until somebody has decided.
static_assert(sizeof(tools::DiffResult) == sizeof(replay::Result) + sizeof(std::string));
static_assert(field_count<compare::FileResult>() + field_count<tools::Blame>() +
                      field_count<gate::RunResult>() ==
                  975,
              "a result's fields have changed: redact any new one that can hold contents or code, then "
              "update the count");

}  // namespace

void redact(compare::FileResult& result) {
  redact_findings(result);
  redact(result.metrics);
  for (compare::FileComparison::Pair& pair : result.pairs) redact(pair.metrics);
}

void redact(replay::Result& result) {
  redact_findings(result);
  for (replay::Fallback& fallback : result.on_cpu) fallback.reason = redacted_reason;
}

void redact(tools::Bisection& result) {
  redact(static_cast<replay::Result&>(result));
  for (tools::Culprit& culprit : result.culprits) {
    if (culprit.first_bad) redact(*culprit.first_bad);
  }
}

void redact(gate::RunResult& run) {
  redact(run.result);
  run.outputs.clear();
  run.trace.clear();
  for (auto* changes : {&run.worse, &run.better}) {
    for (gate::Change& change : *changes) {
      for (double* figure : {&change.accepted, &change.now}) {
        if (change.figure == gate::Figure::max_abs) blur(*figure);
        if (change.figure == gate::Figure::psnr) *figure = std::floor(*figure);
      }
    }
  }
}

}  // namespace lockstep::report
