#pragma once

#include "replay/replay.h"
#include "tools/bisect/result.h"

namespace lockstep::tools {

/// Replays a chain, judges its outputs, and if they fail finds the kernels that are to blame.
/// Culprit::command is left to the caller. Throws as replay() does.
Bisection bisect(const trace::Reader& reader, const replay::Options& options,
                 const replay::Observer& observer = {});

}  // namespace lockstep::tools
