#pragma once

// In a chain, whether a step makes its differences or may inherit them.

#include "compare/result.h"
#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Call it once the engine has the step's inputs, and before the step is compared. It errs towards true.
bool may_read_drift(const trace::Step& step, const std::vector<Reference>& references, Replica& replica,
                    const Memory& memory);

compare::ErrorSource error_source(const TouchedPages& touched, bool readback_differs, bool may_read_drift);

}  // namespace lockstep::replay
