#include "tools/gate/result.h"

#include <algorithm>
#include <array>

#include "base/names.h"

namespace lockstep::gate {
namespace {

using compare::Verdict;

/// A fault ends a chain, and what follows it is part of that one failure.
bool leaves_steps_unchecked(const replay::Result& result) {
  if (result.steps.unchecked == 0) return false;
  if (result.mode != compare::Mode::chained || result.mismatches.empty()) return true;
  const compare::StepResult& last = result.mismatches.back();
  return last.status != compare::Status::faulted || result.unchecked.empty() ||
         result.unchecked.front().step < last.step;
}

}  // namespace

const char* to_string(Figure figure) {
  return std::array{"mismatched",    "faulted",          "unchecked", "non_finite", "max_abs", "psnr",
                    "untyped_bytes", "mismatched_bytes", "native",    "on_cpu",     "seconds"}
      .at(static_cast<size_t>(figure));
}

std::string title_of_kernel(const std::string& kernel) {
  return kernel.empty() ? other_steps : demangle(kernel);
}

const char* to_string(Outcome outcome) {
  return std::array{"passed", "fixed", "known_failure", "incomplete", "worse", "failed"}.at(
      static_cast<size_t>(outcome));
}

Verdict verdict_of(Outcome outcome) {
  return outcome < Outcome::incomplete    ? Verdict::pass
         : outcome == Outcome::incomplete ? Verdict::incomplete
                                          : Verdict::mismatch;
}

Outcome RunResult::outcome() const {
  const bool mismatched = result.verdict() == Verdict::mismatch;
  if (mismatched && known_failure.empty()) return Outcome::failed;
  if (!worse.empty()) return Outcome::worse;
  if (!unexcused.empty()) return Outcome::failed;
  const bool falls_short = std::ranges::any_of(result.shortfalls, [&](const compare::Remark& shortfall) {
    return is_whole() || !needs_every_part(shortfall);
  });
  if (!error.empty() || !shortfalls.empty() || falls_short || result.steps.checked == 0 ||
      leaves_steps_unchecked(result))
    return Outcome::incomplete;
  if (mismatched) return Outcome::known_failure;
  return !known_failure.empty() && is_whole() ? Outcome::fixed : Outcome::passed;
}

Verdict SuiteResult::verdict() const {
  Outcome worst = runs.empty() || !shortfalls.empty() ? Outcome::incomplete : Outcome::passed;
  for (const RunResult& run : runs) worst = std::max(worst, run.outcome());
  return verdict_of(worst);
}

bool SuiteResult::has_error() const {
  return std::ranges::any_of(runs, [](const RunResult& run) { return !run.error.empty(); });
}

bool needs_every_part(const compare::Remark& remark) {
  return std::holds_alternative<compare::NoNativeLaunch>(remark) ||
         std::holds_alternative<compare::NoLaunchLeft>(remark);
}

}  // namespace lockstep::gate
