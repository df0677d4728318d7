#pragma once

#include <algorithm>
#include <map>

#include "replay/replay.h"
#include "tools/bisect/result.h"
#include "tools/bisect/search.h"

namespace lockstep::tools {

/// Runs the replays of one bisection, and lists them.
class Prober {
 public:
  struct ProbeResult {
    replay::Result result;
    Trial trial;
    std::vector<compare::StepResult> inexact;  ///< Every step that differed or faulted, in order.
  };

  /// `options` have been through judging_outputs(). Throws an Error if they do not suit the trace.
  Prober(const trace::Reader& reader, replay::Options options, const replay::Observer& observer);

  const Range& steps() const { return steps_; }  ///< Those that the chain runs.
  /// The part of `steps` that the user's selection includes.
  Range judged(const Range& steps) const { return {std::max(steps.first, unjudged_before_), steps.last}; }
  bool has_output_from(uint64_t step) const {
    return options_.broken_steps_fail || (!outputs_.empty() && step <= outputs_.back());
  }
  /// The launches of each kernel among steps(), and the runs of each native engine.
  const std::map<std::string, std::vector<uint64_t>>& launches() const { return launches_; }
  const std::vector<Probe>& probes() const { return probes_; }

  /// From now on a chain fails at any step that breaks the policy, as if that were an output.
  void fail_at_broken_steps() { options_.broken_steps_fail = true; }

  /// The chain that was asked for. `native` names what it replaces, for the list.
  ProbeResult as_asked(const Names& native);
  /// A chain that is judged by its outputs. The recorded kernels `on_cpu` run on the cpu engine.
  ProbeResult chain(const Names& native, const Range& steps, const Names& on_cpu = {});
  /// Every step on golden inputs, judged by the policy.
  ProbeResult isolate(const Names& native, const Range& steps);
  /// A replay keeps no evidence of what it tolerates. If evidence is wanted, this gets it from a stricter
  /// one.
  void add_evidence(compare::StepResult& step);

 private:
  replay::Options narrowed(const Names& native, const Range& steps) const;
  bool is_clean(const replay::Result& result) const;
  ProbeResult run(const replay::Options& options, const Names& native, const Range& steps,
                  uint64_t evidence_budget, const replay::CpuUse& cpu = {.may_run_all = true});

  const trace::Reader& reader_;
  replay::Options options_;
  const replay::Observer& observer_;
  Range steps_;
  uint64_t unjudged_before_ = 0;
  std::vector<uint64_t> outputs_;
  std::map<std::string, std::vector<uint64_t>> launches_;
  Names engines_;  ///< The names of the native engines.
  std::vector<Probe> probes_;
  /// The shortfalls of the chain that was asked for, such as a trace that was cut off. A probe that has only
  /// these can still pass.
  std::vector<compare::Remark> shortfalls_;
};

}  // namespace lockstep::tools
