#pragma once

#include "replay/replay.h"
#include "tools/bisect/result.h"

namespace lockstep::tools {

/// Replays a chain, and finds the kernels that are to blame if its outputs fail, or else if another step
/// breaks the policy. Culprit::command is left to the caller. Throws as replay() does.
Bisection bisect(const trace::Reader& reader, const replay::Options& options,
                 const replay::Observer& observer = {});

}  // namespace lockstep::tools
