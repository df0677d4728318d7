#pragma once

#include "compare/ledger.h"
#include "replay/native_runs.h"
#include "replay/repeats.h"
#include "replay/replay.h"

namespace lockstep::replay {

/// Adds the results of selected steps, in order, to a Result.
///
/// At the `readbacks` level a step has no golden of its own. It waits for the next readback, and counts
/// as checked only if that matches.
class Scoreboard {
 public:
  /// `total` steps will be added. With `repeats`, each counts with its worst result so far.
  Scoreboard(compare::Result& result, const Options& options, uint64_t total, Repeats* repeats = nullptr,
             const NativeRuns* runs = nullptr)
      : result_(result),
        options_(options),
        total_(total),
        repeats_(repeats),
        runs_(runs),
        evidence_left_(options.evidence_budget),
        ledger_(result) {}

  void add(compare::StepResult step);
  /// No later readback can vouch for the steps that wait.
  void close();

  /// How many steps were added, and the number of the last.
  uint64_t count() const { return count_; }
  uint64_t last_step() const { return last_step_; }

 private:
  void enter(compare::StepResult step);
  void release_waiting(compare::Status status, const std::string& reason);

  compare::Result& result_;
  const Options& options_;
  uint64_t total_;
  Repeats* repeats_;
  const NativeRuns* runs_;
  uint64_t evidence_left_;  ///< Each worker has the whole budget, so it is kept here too.
  compare::Ledger ledger_;
  std::vector<compare::StepResult> waiting_;
  uint64_t count_ = 0;
  uint64_t last_step_ = 0;
};

}  // namespace lockstep::replay
