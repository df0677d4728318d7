#pragma once

#include "compare/result.h"
#include "engine/engine.h"
#include "trace/state.h"

namespace lockstep::replay {

/// Makes the step a mismatch for each array in which the engine has found values that its format cannot
/// hold. No policy waives that, since the comparison saw those values only after they were rounded.
void add_bad_texels(engine::Engine& engine, const trace::State& state, compare::StepResult& result);

}  // namespace lockstep::replay
