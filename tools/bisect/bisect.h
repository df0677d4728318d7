#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

/// Replays a chain, judges its outputs, and if they fail finds the kernels that are to blame. The result is
/// that of the chain, with a Bisection whose commands are left to the caller. Throws as replay() does.
compare::Result bisect(const trace::Reader& reader, const replay::Options& options,
                       const replay::Observer& observer = {});

}  // namespace lockstep::tools
