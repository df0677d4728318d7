#pragma once

// What a policy's rules can match in a trace.

#include "compare/policy/rule_match.h"
#include "trace/checkpoint.h"
#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::replay {

/// Describes any live resource as a target of the step, even one that no rule may match.
compare::Target target_of(const trace::Step& step, trace::ResourceId id, const trace::State& state);

/// The targets that rules may match: what a launch's golden changes or its parameters name, a copy's target,
/// a readback. A write anywhere else is stray, and no rule tolerates it.
std::vector<compare::Target> targets_of(const trace::Step& step, const trace::State& state,
                                        trace::Goldens goldens);

/// The rules that have a match anywhere in the trace, whichever steps are selected or were extracted. The
/// search begins at `likely`, and ends once every rule has one.
compare::Usage rules_used(const compare::Policy& policy, const trace::Reader& reader,
                          const trace::Checkpoint& likely = {});

}  // namespace lockstep::replay
