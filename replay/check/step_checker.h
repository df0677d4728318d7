#pragma once

#include "compare/policy/rule_check.h"
#include "replay/check/span_loader.h"
#include "replay/memory/memory.h"
#include "replay/module_facts.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// Decides whether the differences that Memory finds are within the policy, and measures them.
/// It reads no page unless something differs.
class StepChecker {
 public:
  StepChecker(const trace::Reader& reader, const trace::State& state, ModuleFacts& facts,
              const Options& options, const Plan& plan, ThreadPool& pool);

  /// Call it for every event, before the state takes it in. A step that was `executed` then goes to judge().
  void note(const trace::Event& event, bool executed);

  /// Replaces the byte-wise differences in `result` with judged ones, and sets its status. `received` is what
  /// a readback gave the host.
  void judge(const trace::Step& step, TouchedPages touched, Bytes received, compare::StepResult& result);

 private:
  /// One target of the step being judged.
  struct TargetCheck {
    compare::Target target;
    std::vector<compare::RuleMatch> matches;
    std::optional<compare::Guess> guess;
    uint64_t unit = 1;      ///< As in ToleratedDrift::Page.
    bool accepted = false;  ///< It differs, but within the policy.
  };
  using Pages = TouchedPages::mapped_type;
  using Differences = std::vector<compare::Difference>;

  void keep_drift(TouchedPages touched, const std::map<trace::ResourceId, const TargetCheck*>& drifting);
  Differences judge_resource(const trace::Step& step, TargetCheck& check, compare::Difference found,
                             Pages& pages);
  /// Whether the step is a copy that may bring tolerated drift along.
  bool may_inherit(const trace::Step& step, const TargetCheck& check) const;
  Differences judge_spans(const trace::Step& step, TargetCheck& check, const SparseSpan& sparse);
  std::vector<compare::StoredKind> stored_kinds(const trace::Step& step, const TargetCheck& check);
  compare::Difference leave_unmeasured(const TargetCheck& check, compare::Difference found, Pages& pages,
                                       const char* why);
  std::optional<compare::Guess> guess_type(const trace::Step& step, const TargetCheck& check,
                                           const Pages& pages);
  static bool differs_under_no_rule(const TargetCheck& check, const Pages& pages, uint64_t start,
                                    uint64_t end);
  std::optional<trace::Plane> plane_of(const trace::Step& step, const compare::Difference& difference);

  const trace::Reader& reader_;
  const trace::State& state_;
  ModuleFacts& facts_;
  const Options& options_;
  bool keeps_drift_beside_inputs_;
  const compare::Policy& policy_;
  bool chained_;
  uint64_t evidence_budget_;
  ToleratedDrift drift_;
  trace::Shapes shapes_{reader_};
  /// Whether the step being judged can fail by differing. When only outputs are judged, the others cannot.
  bool can_fail_ = true;
  std::string problem_;  ///< Why the step being judged cannot pass.
  Scratch copied_;
  ThreadPool& pool_;
  SpanLoader spans_{reader_, state_, drift_, pool_};
};

}  // namespace lockstep::replay
