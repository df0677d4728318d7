#pragma once

// What the marks that `record --verify` left on a step mean for its result.

#include "compare/policy/policy.h"
#include "compare/result.h"
#include "trace/state.h"

namespace lockstep::replay {

/// A step that varies on the reference passes only under a tolerance. Without one it is unchecked, and no
/// mismatch, unless it differs in a way that variation cannot explain. `state` has taken the step in.
void allow_for_variation(const trace::Step& step, const trace::State& state, trace::Goldens goldens,
                         const compare::Policy& policy, compare::StepResult& result);

}  // namespace lockstep::replay
