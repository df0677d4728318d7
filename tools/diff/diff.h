#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

/// The second trace takes the place of the engine.
struct DiffResult : replay::Result {
  std::string other_trace;
};

/// Holds one trace against another as if it were a chained replay of it, executing nothing. The steps after
/// the first call that differs are unchecked. Of the options only the policy counts.
DiffResult diff(const trace::Reader& golden, const trace::Reader& actual, const replay::Options& options,
                const replay::Observer& observer = {});

}  // namespace lockstep::tools
