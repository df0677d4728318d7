#pragma once

#include "compare/result.h"
#include "replay/dispatcher.h"
#include "replay/harvester.h"
#include "replay/memory.h"
#include "replay/native_engine.h"
#include "replay/parameters.h"
#include "replay/referee.h"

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
  void rehearse(const trace::Step& step);

  /// Brackets the engine's own work on a step, to which alone a fault or a hang is laid.
  struct Announce {
    /// Told why the step could not be blamed for a fault, if so.
    std::function<void(const std::string& doubt)> executing;
    std::function<void()> executed;
    Harvester::Send page;
  };

  /// Runs a step and puts what came of it in `result`. Returns a yield if the options ask for a harvest and
  /// the engine ran the step. Throws engine::Fault.
  std::optional<Yield> execute(const trace::Event& step, compare::StepResult& result,
                               const Announce& announce);

  // For the steps of a native engine's run, once the other events among them have been passed. Each does the
  // work of pass() too.

  /// As execute().
  void execute_run(const NativeRun& run, std::span<const trace::Step> steps, compare::StepResult& result,
                   const Announce& announce);
  /// Builds the library's history from golden state, and judges nothing. If it throws Unsupported, nothing
  /// has been passed.
  void rehearse_run(const NativeRun& run, std::span<const trace::Step> steps, const Announce& announce);
  /// For a run that the library is not to see.
  void drop_run(const NativeRun& run, std::span<const trace::Step> steps);

 private:
  struct Takeover;

  /// What running a step leaves for judging it.
  struct Run {
    std::string doubt;
    std::vector<Reference> references;
    std::optional<compare::Difference> readback;
    Bytes received;  ///< By the host, if that differs.
  };

  Run run_launch(const trace::Launch& launch, bool reads_poison, compare::StepResult& result,
                 const Announce& announce);
  Run run_copy(const trace::Copy& copy, const Announce& announce);
  std::string doubt_about_memory(const trace::Kernel& kernel, const module::KernelUse* use,
                                 const std::vector<Reference>& references);
  std::vector<trace::ResourceId> reached(const trace::Kernel& kernel,
                                         const std::vector<Reference>& references) const;
  bool may_meet_unknown_function(const trace::Kernel& kernel);
  std::optional<Yield> reap(const trace::Step& step, const TouchedPages& touched, const Run& run,
                            const Announce& announce);
  void judge(const trace::Step& step, Run run, TouchedPages touched, compare::StepResult& result);
  void judge_launch(const trace::Kernel& kernel, Run& run, compare::StepResult& result);

  NativeEngine& native_engine(const NativeRun& run);
  Takeover call_library(const NativeRun& run, std::span<const trace::Step> steps, const Announce& announce);
  std::vector<Reference> references_of(const trace::Step& step);
  bool points_into(const trace::Step& step, trace::ResourceId id, uint64_t start, uint64_t end);
  void require_results(std::span<const trace::Step> steps, const Takeover& takeover) const;
  void store_results(const Takeover& takeover, size_t nth);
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
  Harvester harvester_;
  Dispatcher dispatcher_;
  Referee referee_;
  std::string inherited_doubt_;
  std::map<std::string, NativeEngine> native_engines_;
  std::set<std::string> lost_history_;  ///< Native engines that have missed a run.
};

}  // namespace lockstep::replay
