#include "replay/check/repeats.h"

namespace lockstep::replay {

using compare::Status;

void Repeats::fold(compare::StepResult& step) {
  if (step.status == Status::matched && !steps_.contains(step.step)) return;
  const auto [entry, is_new] = steps_.try_emplace(step.step);
  History& history = entry->second;
  if (is_new && runs_ > 1) history.outcomes.insert({false, Hash()});
  // A step that could not be run has no outcome; one that varies on the reference has, though unchecked.
  if (step.status != Status::unchecked || !step.differences.empty() || step.varies_on_reference)
    history.outcomes.insert({step.status == Status::faulted, step.digest});
  if (step.is_mismatch()) ++history.mismatched_runs;

  const compare::StepResult& worst = history.worst;
  if (is_new || is_worse(step.status, worst.status) ||
      (step.status == worst.status && step.worst().differing_bytes > worst.worst().differing_bytes)) {
    history.worst = step;
  } else {
    step = worst;
  }
}

std::vector<Flaky> Repeats::flaky() const {
  std::vector<Flaky> steps;
  for (const auto& [number, history] : steps_) {
    if (history.outcomes.size() < 2) continue;
    const compare::StepResult& step = history.worst;
    steps.push_back(
        {number, step.name(), static_cast<uint32_t>(history.outcomes.size()), history.mismatched_runs});
  }
  return steps;
}

}  // namespace lockstep::replay
