#include "compare/result.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/overloaded.h"

namespace lockstep::compare {

const char* to_string(Verdict verdict) {
  return std::array{"pass", "mismatch", "incomplete"}.at(static_cast<size_t>(verdict));
}

const char* to_string(Mode mode) {
  return std::array{"isolated", "chained"}.at(static_cast<size_t>(mode));
}

const char* to_string(Status status) {
  return std::array{"matched", "differed", "faulted", "unchecked", "tolerated"}.at(
      static_cast<size_t>(status));
}

const char* to_string(ErrorSource source) {
  return std::array{"unknown", "own", "inputs", "earlier"}.at(static_cast<size_t>(source));
}

std::string to_string(const Remark& remark) {
  return std::visit(
      Overloaded{[](const Sentence& sentence) { return sentence.text(); },
                 [](NoNativeLaunch) { return std::string("no selected launch ran a native kernel"); },
                 [](NoLaunchLeft) { return std::string("with kernels skipped, no launch is left to check"); },
                 [](const OutOfRange& range) {
                   return fmt::format("{} {} were asked for, and the trace holds {}",
                                      range.of_frames ? "frames" : "steps", to_string(range.asked),
                                      to_string(range.held));
                 }},
      remark);
}

Verdict verdict_of(Status status) {
  if (status == Status::matched || status == Status::tolerated) return Verdict::pass;
  return status == Status::unchecked ? Verdict::incomplete : Verdict::mismatch;
}

bool is_worse(Status status, Status than) {
  using enum Status;
  static constexpr std::array order{matched, tolerated, unchecked, differed, faulted};
  return std::ranges::find(order, status) > std::ranges::find(order, than);
}

void WorstError::add(const WorstError& other) {
  differing_bytes = std::max(differing_bytes, other.differing_bytes);
  measured |= other.measured;
  inferred |= other.inferred;
  max_abs = std::max(max_abs, other.max_abs);
  max_abs_of_peak = std::max(max_abs_of_peak, other.max_abs_of_peak);
  psnr = std::min(psnr, other.psnr);
  max_steps = std::max(max_steps, other.max_steps);
  differing_pixels = std::max(differing_pixels, other.differing_pixels);
  non_finite = std::max(non_finite, other.non_finite);
}

void WorstError::add(const Difference& difference) {
  differing_bytes = std::max(differing_bytes, difference.differing_bytes);
  if (!difference.metrics) return;
  const Metrics& metrics = *difference.metrics;
  add(WorstError{.measured = true,
                 .inferred = difference.inferred,
                 .max_abs = metrics.max_abs,
                 .max_abs_of_peak = metrics.max_abs / metrics.peak,
                 .psnr = metrics.psnr,
                 .max_steps = metrics.max_steps,
                 .differing_pixels = metrics.differing_pixels,
                 .non_finite = metrics.non_finite.mismatched()});
}

WorstError StepResult::worst() const {
  WorstError error;
  for (const Difference& difference : differences) error.add(difference);
  return error;
}

std::string StepResult::operation_name() const {
  return operation == Operation::unmodelled ? call : to_string(operation);
}

uint64_t Findings::launches() const {
  uint64_t count = 0;
  for (const KernelTally& kernel : kernels) count += kernel.launches.total();
  return count;
}

uint64_t Findings::native_launches() const {
  uint64_t count = 0;
  for (const KernelTally& kernel : kernels) count += kernel.native;
  return count;
}

Verdict Findings::verdict() const {
  if (steps.mismatched != 0) return Verdict::mismatch;
  if (steps.unchecked != 0 || steps.checked == 0 || !shortfalls.empty()) return Verdict::incomplete;
  return Verdict::pass;
}

}  // namespace lockstep::compare
