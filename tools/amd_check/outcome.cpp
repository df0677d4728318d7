#include "tools/amd_check/outcome.h"

#include <array>

namespace lockstep::amd_check {
namespace {

using Reasons = std::vector<std::string>;

template <size_t count>
bool mentions(const std::string& reason, const std::array<const char*, count>& parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return reason.find(part) != std::string::npos; });
}

// These two read why a step is unchecked. Much of that text is ZLUDA's own, so it has no type.

bool lacks_surfaces(const std::string& reason) {
  return mentions(reason, std::array{"cuSurfObjectCreate", "cannot create an array", "images are broken"});
}

bool lacks_feature(const std::string& reason) {
  return lacks_surfaces(reason) || mentions(reason, std::array{"dropped kernel", "does not support"});
}

bool ran_all(const std::set<std::string>& kernels, const replay::Result& result) {
  return std::ranges::all_of(kernels, [&](const std::string& name) {
    const auto tally = std::ranges::find(result.kernels, name, &compare::KernelTally::name);
    return tally != result.kernels.end() && tally->launches.unchecked == 0;
  });
}

/// Why steps were left out; nothing if the check does not allow for one of them.
std::optional<Reasons> excused_omissions(const Check& check, const replay::Result& result) {
  if (!result.shortfalls.empty() || result.unchecked.size() != result.steps.unchecked) return std::nullopt;
  Reasons reasons;
  for (const compare::StepResult& step : result.unchecked) {
    if (std::ranges::count(reasons, step.reason) == 0) reasons.push_back(step.reason);
  }
  if (!check.required) return reasons.empty() ? std::optional(reasons) : std::nullopt;
  const bool is_excused =
      std::ranges::all_of(reasons, lacks_feature) && ran_all(check.required->always, result) &&
      (std::ranges::any_of(reasons, lacks_surfaces) || ran_all(check.required->given_surfaces, result));
  return is_excused ? std::optional(reasons) : std::nullopt;
}

}  // namespace

Assessment assess(const Check& check, const ReplayAttempt& attempt) {
  if (!attempt.result || !attempt.error.empty())
    return {attempt.is_unavailable ? Outcome::incomplete : Outcome::fail};
  const replay::Result& result = *attempt.result;

  // A kernel that crashed or hung has not shown that wrong values are seen, and is no known fault.
  const std::string& expected = check.has_planted_fault ? check.kernel : check.known_fault.name;
  const auto is_expected = [&](const compare::StepResult& step) {
    return step.name() == expected && step.status == compare::Status::differed;
  };
  if (!std::ranges::all_of(result.mismatches, is_expected)) return {Outcome::fail};
  const bool has_shown = !result.mismatches.empty();

  const std::optional<Reasons> left_out = excused_omissions(check, result);
  if (!left_out) return {Outcome::incomplete};
  if (check.has_planted_fault) return {has_shown ? Outcome::pass : Outcome::fail};
  if (!check.native.empty() && result.native_launches() != result.launches()) return {Outcome::incomplete};
  if (has_shown) return {Outcome::known_fault, left_out, check.known_fault.cause};
  return {left_out->empty() ? Outcome::pass : Outcome::partial, left_out};
}

Outcome overall(Outcome so_far, Outcome next) {
  return next < Outcome::incomplete ? so_far : std::max(so_far, next);
}

}  // namespace lockstep::amd_check
