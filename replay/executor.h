#pragma once

#include "compare/result.h"
#include "replay/check/step_checker.h"
#include "replay/dispatcher.h"
#include "replay/memory/memory.h"
#include "replay/memory/parameters.h"
#include "replay/native/engine.h"
#include "replay/output_collector.h"

namespace lockstep::replay {

/// Follows a trace on an engine. Each event goes to exactly one of pass() and execute(), in order.
class Executor {
 public:
  Executor(engine::Engine& engine, const trace::Reader& reader, const Options& options, const Plan& plan,
           const NativeFolder& natives, LoadGuard guard = {});

  const trace::State& state() const { return state_; }
  NativeKernels& natives() { return dispatcher_.natives(); }
  uint64_t moved() const { return placement_.relocation().count(); }
  uint64_t pages_read_back() const { return memory_.pages_read_back(); }

  /// Takes in all that precedes a checkpoint, before any other event.
  void start_at(const trace::Checkpoint& checkpoint);
  /// Takes in an event. A step's golden stands in for it.
  void pass(const trace::Event& event);
  /// Call it before pass(), for a step that the selection leaves out.
  void warm_up(const trace::Step& step);

  /// Brackets the engine's own work on a step, to which alone a fault or a hang is laid.
  struct Announce {
    /// Told why the step could not be blamed for a fault, if so.
    std::function<void(const std::string& doubt)> executing;
    std::function<void()> executed;
    OutputCollector::Send page;
  };

  /// Runs a step and puts what came of it in `result`. Returns a output if the options ask for a sink and
  /// the engine ran the step. Throws engine::Fault.
  std::optional<StepOutput> execute(const trace::Event& step, compare::StepResult& result,
                                    const Announce& announce);

  // For the steps of a native engine's run, once the other events among them have been passed. Each does the
  // work of pass() too.

  /// As execute().
  void execute_run(const NativeRun& run, std::span<const trace::Step> steps, compare::StepResult& result,
                   const Announce& announce);
  /// Builds the library's history from golden state, and judges nothing. If it throws Unsupported, nothing
  /// has been passed.
  void warm_up_run(const NativeRun& run, std::span<const trace::Step> steps, const Announce& announce);
  /// For a run that the library is not to see.
  void drop_run(const NativeRun& run, std::span<const trace::Step> steps);

 private:
  struct LibraryCall;

  /// What running a step leaves for judging it.
  struct Execution {
    std::string doubt;
    std::vector<Reference> references;
    std::optional<compare::Difference> readback;
    Bytes received;  ///< By the host, if that differs.
  };

  Execution run_launch(const trace::Launch& launch, bool reads_poison, compare::StepResult& result,
                       const Announce& announce);
  Execution run_copy(const trace::Copy& copy, const Announce& announce);
  std::string doubt_about_memory(const trace::Kernel& kernel, const module::KernelUse* use,
                                 const std::vector<Reference>& references);
  std::vector<trace::ResourceId> reached(const trace::Kernel& kernel,
                                         const std::vector<Reference>& references) const;
  bool may_meet_unknown_function(const trace::Kernel& kernel);
  std::optional<StepOutput> collect(const trace::Step& step, const TouchedPages& touched,
                                    const Execution& run, const Announce& announce);
  void judge(const trace::Step& step, Execution run, TouchedPages touched, compare::StepResult& result);
  void judge_launch(const trace::Kernel& kernel, Execution& run, compare::StepResult& result);

  NativeEngine& native_engine(const NativeRun& run);
  LibraryCall call_library(const NativeRun& run, std::span<const trace::Step> steps,
                           const Announce& announce);
  std::vector<Reference> references_of(const trace::Step& step);
  bool points_into(const trace::Step& step, trace::ResourceId id, uint64_t start, uint64_t end);
  void require_results(std::span<const trace::Step> steps, const LibraryCall& call) const;
  void store_results(const LibraryCall& call, size_t nth);
  void explain_holes(const trace::Step& step, compare::StepResult& result);

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const Options& options_;
  compare::Mode mode_;
  bool has_step_goldens_;
  bool may_reclaim_;  ///< No native code keeps addresses where they cannot be searched for.
  trace::State state_;
  ModuleFacts facts_;
  ModuleLoader modules_;
  Placement placement_;
  Poison poison_;
  Holes holes_;
  Memory memory_;
  OutputCollector collector_;
  Dispatcher dispatcher_;
  StepChecker checker_;
  std::string inherited_doubt_;
  std::map<std::string, NativeEngine> native_engines_;
  std::set<std::string> lost_history_;  ///< Native engines that have missed a run.
};

}  // namespace lockstep::replay
