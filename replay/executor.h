#pragma once

#include "compare/result.h"
#include "replay/check/doubts.h"
#include "replay/check/influence.h"
#include "replay/check/step_checker.h"
#include "replay/dispatcher.h"
#include "replay/output_collector.h"

namespace lockstep::replay {

/// Follows a trace on an engine. Each event goes to exactly one of pass() and execute(), in order.
class Executor {
 public:
  /// Brackets the engine's own work on a step. Only a fault or a hang in between is laid to the step.
  struct Announce {
    /// Is told why the step could not be blamed for a fault, if so.
    std::function<void(const std::string& doubt)> executing;
    std::function<void()> executed;
    OutputCollector::Send page;
  };

  /// What running a step leaves for check().
  struct Execution {
    std::string doubt;               ///< See Doubts.
    bool may_rely_on_zeros = false;  ///< If it is mismatched, only a pass without poison can blame it.
    std::vector<Reference> references;
    PageSets also_compared;  ///< Pages that count even if neither side changed them.
    std::optional<compare::Difference> readback;
    Bytes received;                      ///< What the host got from a readback that differs.
    std::optional<bool> may_read_drift;  ///< Known only in a chain.
  };

  Executor(engine::Engine& engine, const trace::Reader& reader, const Options& options, const Plan& plan,
           const NativeFolder& natives, LoadGuard guard = {});

  const trace::State& state() const { return replica_.state; }
  NativeKernels& natives() { return dispatcher_.natives(); }
  Dispatcher& dispatcher() { return dispatcher_; }
  uint64_t moved() const { return replica_.placement.relocation().count(); }
  /// As in message::Executing, for the step that is about to run.
  bool meets_moves(const trace::Step& step) const;
  /// After a readback, in a trace with no other goldens: the earlier steps that it is the first to depend on.
  std::vector<uint64_t> take_vouched() { return std::exchange(vouched_, {}); }

  /// Takes in all that precedes a checkpoint, before any other event.
  void start_at(const trace::Checkpoint& checkpoint);
  /// Takes in an event without running anything. A step's golden takes the place of its results.
  void pass(const trace::Event& event);
  /// Call it before pass(), for a step that the selection leaves out. See Dispatcher::warm_up().
  void warm_up(const trace::Step& step);
  /// Runs a step and puts what came of it in `result`. Returns its output if there is a sink and the engine
  /// ran it. Throws engine::Fault.
  std::optional<StepOutput> execute(const trace::Event& event, compare::StepResult& result,
                                    const Announce& announce);
  /// As in "may read buffer 2 from byte 0, for which NAME declares no output"; empty if the step points at no
  /// hole.
  std::string hole_in_reach(const trace::Step& step);

  // The parts of execute(), for a caller that produces a step's results in another way, as NativeRunner does.

  Replica& replica() { return replica_; }
  Memory& memory() { return memory_; }
  /// Gives the engine what `step` starts from: golden state if isolated, and the inputs in a chain.
  void load_memory(const trace::Step& step);
  /// Moves everything that follows the trace past an event. `executed` says that it is a step whose results
  /// the engine has produced.
  void commit(const trace::Event& event, bool executed);
  /// Compares and judges a step that was committed as executed. Returns its output if there is a sink, and
  /// `send` to carry the pages.
  std::optional<StepOutput> check(const trace::Step& step, Execution execution, compare::StepResult& result,
                                  const OutputCollector::Send& send = {});

 private:
  Execution run(const trace::Step& step, compare::StepResult& result, const Announce& announce);
  Execution run_launch(const trace::Step& step, const trace::Launch& launch, compare::StepResult& result,
                       const Announce& announce);
  Execution run_copy(const trace::Copy& copy, const Announce& announce);
  std::set<trace::ResourceId> outputs_of_port(const trace::Step& step);
  bool may_load_poison(const trace::Kernel& kernel, const std::vector<Reference>& references);
  bool reads_poison(const trace::Step& step) const;
  void explain_mismatch(const trace::Step& step, compare::StepResult& result);

  const Plan& plan_;
  compare::Mode mode_;
  bool insists_on_poison_;
  bool may_reclaim_;  ///< No native code keeps addresses where they cannot be searched for.
  Replica replica_;
  Memory memory_;
  Dispatcher dispatcher_;
  StepChecker checker_;
  Doubts doubts_;
  OutputCollector collector_;
  Influence influence_;
  std::vector<uint64_t> vouched_;
};

}  // namespace lockstep::replay
