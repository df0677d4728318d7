#include "replay/scoreboard.h"

#include <fmt/core.h>

#include <utility>

namespace lockstep::replay {
namespace {

using compare::Status;

void add_to(compare::Tally& tally, const compare::StepResult& step) {
  ++(step.status == Status::unchecked ? tally.unchecked : tally.checked);
  if (step.is_mismatch()) ++tally.mismatched;
}

}  // namespace

void Scoreboard::add(compare::StepResult step) {
  ++count_;
  last_step_ = step.step;
  if (result_.goldens == trace::Goldens::readbacks) {
    if (step.status != Status::matched) {
      release_waiting(Status::unchecked,
                      fmt::format("no readback vouches for it before step {} fails", step.step));
    } else if (step.operation == "readback") {
      release_waiting(Status::matched, "");
    } else {
      waiting_.push_back(std::move(step));
      return;
    }
  }
  tally(std::move(step));
}

void Scoreboard::close() {
  // Nothing came of a last copy or fill, so nothing was asked about it.
  result_.skipped +=
      std::erase_if(waiting_, [](const compare::StepResult& step) { return step.launch == 0; });
  release_waiting(Status::unchecked, "no readback follows it, and the trace keeps no other goldens");
}

void Scoreboard::release_waiting(Status status, const std::string& reason) {
  for (compare::StepResult& step : std::exchange(waiting_, {})) {
    step.status = status;
    step.reason = reason;
    tally(std::move(step));
  }
}

void Scoreboard::tally(compare::StepResult step) {
  add_to(result_.steps, step);
  if (step.launch != 0) {
    const auto [row, is_new] = kernel_rows_.try_emplace(step.kernel, result_.kernels.size());
    if (is_new) result_.kernels.push_back({.name = step.kernel});
    compare::KernelTally& kernel = result_.kernels[row->second];
    add_to(kernel.launches, step);
    if (step.native) ++kernel.native;
  }
  if (step.status == Status::matched) return;
  std::vector<compare::StepResult>& findings = step.is_mismatch() ? result_.mismatches : result_.unchecked;
  if (findings.size() < compare::Result::findings_kept) findings.push_back(std::move(step));
}

}  // namespace lockstep::replay
