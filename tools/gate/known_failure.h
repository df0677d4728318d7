#pragma once

// Which of a run's mismatches its known failure excuses.

#include "tools/gate/result.h"

namespace lockstep::gate {

/// Whether a chain has mismatches that may only follow from an earlier one, and goldens to find that out.
bool needs_isolation(const replay::Result& chain);

/// The kernels of which an isolated replay shows whether they fail on golden inputs.
std::map<std::string, bool> fails_alone(const replay::Result& isolated);

/// A known failure excuses the kernels that its reason names and those that are `pinned`, or else the first
/// to mismatch. Any other goes into run.unexcused, or into a shortfall if it may only inherit a chain's
/// error.
void limit_known_failure(RunResult& run, std::set<std::string> pinned);

}  // namespace lockstep::gate
