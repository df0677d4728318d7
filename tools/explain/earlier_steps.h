#pragma once

#include "tools/explain/result.h"
#include "trace/reader.h"

namespace lockstep::explainer {

/// Gives each origin in a resource the last step before `step` that copied to it, filled it or changed it. A
/// launch that stores what is there already leaves no mark in a trace.
void find_earlier_steps(const trace::Reader& reader, uint64_t step, const std::vector<Origin*>& origins);

}  // namespace lockstep::explainer
