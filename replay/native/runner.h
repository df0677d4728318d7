#pragma once

#include "replay/executor.h"
#include "replay/native/engine.h"

namespace lockstep::replay {

/// Puts native engines in the place of their runs of steps.
///
/// The library does all its work first. The steps are then gone through in order, and at each the outputs
/// that it was the last to write are stored and judged, as that step's own and under its rules. Whatever else
/// the recorded step wrote becomes a hole.
///
/// Each function takes all the steps of a run, once the executor has passed the other events among them, and
/// leaves the executor after the last.
class NativeRunner {
 public:
  using Steps = std::span<const trace::Step>;

  NativeRunner(Executor& executor, const Options& options)
      : executor_(executor), replica_(executor.replica()), memory_(executor.memory()), options_(options) {}

  /// As Executor::execute(), with one result for the whole run.
  void execute(const NativeRun& run, Steps steps, compare::StepResult& result,
               const Executor::Announce& announce);
  /// Whether the library's last call took no memory on the device.
  bool ran_on_host() const { return ran_on_host_; }
  /// For a run that is not selected: builds the library's history from golden state, and judges nothing. If
  /// it throws Unsupported, no step has been passed.
  void warm_up(const NativeRun& run, Steps steps, const Executor::Announce& announce);
  /// Passes the steps without calling the library, whose history then has a gap.
  void skip(const NativeRun& run, Steps steps);

 private:
  struct StepEffect;
  struct LibraryCall;

  NativeEngine& engine_for(const NativeRun& run);
  LibraryCall call_library(const NativeRun& run, Steps steps, const Executor::Announce& announce);
  size_t last_writer(const NativeEngine::Output& output, Steps steps, const LibraryCall& call);
  void require_results(Steps steps, const LibraryCall& call) const;
  void leave_holes(const NativeRun& run, const StepEffect& effect);
  PageSets store_results(const StepEffect& effect);

  Executor& executor_;
  Replica& replica_;
  Memory& memory_;
  const Options& options_;
  std::map<std::string, NativeEngine> engines_;
  bool ran_on_host_ = false;
  std::set<std::string> lost_history_;  ///< The engines that have missed a run.
};

}  // namespace lockstep::replay
