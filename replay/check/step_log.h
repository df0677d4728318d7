#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "compare/result_builder.h"
#include "replay/check/repeats.h"
#include "replay/native/runs.h"
#include "replay/replay.h"

namespace lockstep::replay {

/// Adds the results of selected steps, in order, to a Result.
///
/// At the `readbacks` level a step has no golden of its own. It waits for a readback that it can have
/// affected, and counts as checked only if that matches.
class StepLog {
 public:
  /// `total` steps will be added. With `repeats`, each counts with its worst result so far.
  StepLog(Result& result, const Observer& observer, uint64_t total, Repeats* repeats = nullptr,
          const NativeRuns* runs = nullptr)
      : result_(result),
        observer_(observer),
        total_(total),
        repeats_(repeats),
        runs_(runs),
        evidence_left_(observer.evidence_budget),
        builder_(result) {}

  /// `vouched` are the steps that can have affected a readback.
  void add(compare::StepResult step, const std::vector<uint64_t>& vouched = {});
  /// Call it after the last step. Launches that still wait for a readback become unchecked.
  void close();

  /// How many steps were added, and the number of the last.
  uint64_t count() const { return count_; }
  uint64_t last_step() const { return last_step_; }

 private:
  /// Millions of steps may wait, and most differ from an earlier one only in these figures. `rest` points
  /// into `alike_`, which holds all else once.
  struct Waiting {
    const compare::StepResult* rest = nullptr;
    uint64_t step = 0;
    uint64_t frame = 0;
    uint64_t launch = 0;
    std::optional<double> seconds;
    /// Steps are entered in order, so one whose status is known still waits for those before it.
    std::optional<compare::Status> status;
  };
  using Likeness = std::tuple<std::string, std::string, std::string, std::string, std::string, bool,
                              std::vector<std::string>, uint64_t>;

  void wait(compare::StepResult&& step, std::optional<compare::Status> status);
  void vouch_for(uint64_t step, compare::Status status);
  void enter(compare::StepResult step);
  /// Enters the waiting steps up to the first whose status is not known. With `why_unchecked`, it enters all.
  void release(const std::string& why_unchecked = {});

  Result& result_;
  const Observer& observer_;
  uint64_t total_;
  Repeats* repeats_;
  const NativeRuns* runs_;
  uint64_t evidence_left_;  ///< Each worker has the whole budget, so it is kept here too.
  compare::ResultBuilder builder_;
  std::deque<Waiting> waiting_;
  std::map<Likeness, compare::StepResult> alike_;
  uint64_t count_ = 0;
  uint64_t last_step_ = 0;
};

}  // namespace lockstep::replay
