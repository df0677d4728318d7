#include "replay/check/step_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace lockstep::replay {

using compare::Status;

void StepLog::add(compare::StepResult step, const std::vector<uint64_t>& vouched) {
  ++count_;
  last_step_ = step.step;
  for (compare::Difference& difference : step.differences) {
    if (difference.evidence && difference.evidence->size() > evidence_left_) difference.evidence.reset();
    if (difference.evidence) evidence_left_ -= difference.evidence->size();
  }
  if (repeats_ != nullptr) repeats_->fold(step);
  if (observer_.progress) observer_.progress(step, count_, total_);
  if (result_.goldens != trace::Goldens::readbacks) return enter(std::move(step));
  const Status status = step.status;
  // A launch that only ran in the wrong place has carried the chain.
  if (!step.passed() && (step.is_mismatch() || step.on_cpu.empty())) {
    release(fmt::format("no readback vouches for it before step {} fails", step.step));
    return enter(std::move(step));
  }
  for (const uint64_t earlier : vouched) vouch_for(earlier, status);
  const bool is_decided = !step.passed() || step.operation == compare::Operation::readback;
  wait(std::move(step), is_decided ? std::optional(status) : std::nullopt);
  release();
}

void StepLog::vouch_for(uint64_t step, Status status) {
  if (const NativeRun* run = runs_ != nullptr ? runs_->holding(step) : nullptr) step = run->steps.last;
  const auto found = std::ranges::lower_bound(waiting_, step, {}, &Waiting::step);
  if (found != waiting_.end() && found->step == step && !found->status) found->status = status;
}

void StepLog::wait(compare::StepResult&& step, std::optional<Status> status) {
  const bool is_unique = !step.differences.empty() || step.varies_on_reference || step.poisoned_bytes != 0;
  Likeness likeness(step.operation_name(), step.kernel, step.label, step.fallback, step.on_cpu, step.native,
                    step.approximations, is_unique ? step.step : 0);
  Waiting& waiting =
      waiting_.emplace_back(Waiting{nullptr, step.step, step.frame, step.launch, step.seconds, status});
  waiting.rest = &alike_.try_emplace(std::move(likeness), std::move(step)).first->second;
}

void StepLog::enter(compare::StepResult step) {
  const NativeRun* run = runs_ != nullptr ? runs_->holding(step.step) : nullptr;
  builder_.add(std::move(step), run != nullptr ? run->size() : 1, run != nullptr ? run->launches : 1);
}

void StepLog::close() {
  // Nothing came of such a copy or fill, so nothing was asked about it.
  result_.skipped +=
      std::erase_if(waiting_, [](const Waiting& step) { return step.launch == 0 && !step.status; });
  release("no readback depends on it, and the trace keeps no other goldens; record with --goldens steps");
}

void StepLog::release(const std::string& why_unchecked) {
  for (; !waiting_.empty() && (waiting_.front().status || !why_unchecked.empty()); waiting_.pop_front()) {
    const Waiting& waiting = waiting_.front();
    compare::StepResult step = *waiting.rest;
    step.step = waiting.step;
    step.frame = waiting.frame;
    step.launch = waiting.launch;
    step.seconds = waiting.seconds;
    step.status = waiting.status.value_or(Status::unchecked);
    if (!waiting.status) step.reason = why_unchecked;
    enter(std::move(step));
  }
  if (waiting_.empty()) alike_.clear();
}

}  // namespace lockstep::replay
