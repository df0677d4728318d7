#pragma once

#include <map>
#include <set>

#include "replay/result.h"

namespace lockstep::replay {

/// Remembers, over repeated replays of one trace, the steps that did not match bit for bit in all of them.
class Repeats {
 public:
  void next_run() { ++runs_; }
  /// Takes in a step's result of this run, and replaces it with its worst so far.
  void fold(compare::StepResult& step);
  std::vector<Flaky> flaky() const;

 private:
  struct History {
    compare::StepResult worst;
    std::set<std::pair<bool, Hash>> outcomes;  ///< Each distinct one: whether it faulted, and its digest.
    uint32_t mismatched_runs = 0;
  };

  uint32_t runs_ = 0;
  std::map<uint64_t, History> steps_;
};

}  // namespace lockstep::replay
