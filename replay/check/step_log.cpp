#include "replay/check/step_log.h"

#include <fmt/core.h>

#include <utility>

namespace lockstep::replay {

using compare::Status;

void StepLog::add(compare::StepResult step) {
  ++count_;
  last_step_ = step.step;
  for (compare::Difference& difference : step.differences) {
    if (difference.evidence && difference.evidence->size() > evidence_left_) difference.evidence.reset();
    if (difference.evidence) evidence_left_ -= difference.evidence->size();
  }
  if (repeats_ != nullptr) repeats_->fold(step);
  if (observer_.progress) observer_.progress(step, count_, total_);
  if (result_.goldens == trace::Goldens::readbacks) {
    if (!step.passed()) {
      release_waiting(Status::unchecked,
                      fmt::format("no readback vouches for it before step {} fails", step.step));
    } else if (step.operation == compare::Operation::readback) {
      release_waiting(step.status, "");
    } else {
      return wait(std::move(step));
    }
  }
  enter(std::move(step));
}

void StepLog::wait(compare::StepResult&& step) {
  const bool is_unique = !step.differences.empty() || step.varies_on_reference || step.poisoned_bytes != 0;
  Likeness likeness(step.operation_name(), step.kernel, step.label, step.fallback, step.on_cpu, step.native,
                    step.approximations, is_unique ? step.step : 0);
  Waiting& waiting =
      waiting_.emplace_back(Waiting{nullptr, step.step, step.frame, step.launch, step.seconds});
  waiting.rest = &alike_.try_emplace(std::move(likeness), std::move(step)).first->second;
}

void StepLog::enter(compare::StepResult step) {
  const NativeRun* run = runs_ != nullptr ? runs_->holding(step.step) : nullptr;
  builder_.add(std::move(step), run != nullptr ? run->size() : 1, run != nullptr ? run->launches : 1);
}

void StepLog::close() {
  // Nothing came of a last copy or fill, so nothing was asked about it.
  result_.skipped += std::erase_if(waiting_, [](const Waiting& step) { return step.launch == 0; });
  release_waiting(Status::unchecked, "no readback follows it, and the trace keeps no other goldens");
}

void StepLog::release_waiting(Status status, const std::string& reason) {
  for (const Waiting& waiting : std::exchange(waiting_, {})) {
    compare::StepResult step = *waiting.rest;
    step.step = waiting.step;
    step.frame = waiting.frame;
    step.launch = waiting.launch;
    step.seconds = waiting.seconds;
    step.status = status;
    step.reason = reason;
    enter(std::move(step));
  }
  alike_.clear();
}

}  // namespace lockstep::replay
