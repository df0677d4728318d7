#include "replay/check/marks.h"

#include <algorithm>

#include "replay/check/targets.h"

namespace lockstep::replay {
namespace {

bool has_tolerance(const trace::Step& step, const trace::State& state, trace::Goldens goldens,
                   const compare::Policy& policy) {
  return std::ranges::any_of(targets_of(step, state, goldens), [&](const compare::Target& target) {
    return std::ranges::any_of(match_rules(policy, target), &compare::RuleMatch::is_lenient);
  });
}

/// A stray write, a limit that is not met, or a new NaN is the engine's own doing.
bool may_be_variation(const compare::Difference& difference, const trace::Step& step) {
  const bool is_output = difference.readback || std::ranges::count(step.changes, difference.resource,
                                                                   &trace::PageChange::resource) != 0;
  const bool is_finite =
      !difference.metrics || difference.inferred || difference.metrics->non_finite.introduced == 0;
  return difference.violations.empty() ||
         (is_output && is_finite && std::ranges::all_of(difference.violations, [](const auto& found) {
            return found.limit == "identical";
          }));
}

}  // namespace

void allow_for_variation(const trace::Step& step, const trace::State& state, trace::Goldens goldens,
                         const compare::Policy& policy, compare::StepResult& result) {
  if (!step.varies || result.status == compare::Status::unchecked) return;
  const bool keeps_status = result.passed()
                                ? has_tolerance(step, state, goldens, policy)
                                : !std::ranges::all_of(result.differences, [&](const auto& difference) {
                                    return may_be_variation(difference, step);
                                  });
  if (keeps_status) return;
  result.status = compare::Status::unchecked;
  result.reason = "it varies on the reference itself, and no tolerance covers that";
}

}  // namespace lockstep::replay
