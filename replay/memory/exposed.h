#pragma once

#include "replay/replay.h"
#include "trace/state.h"

namespace lockstep::replay {

/// Whether the host or another API can read and write the resource with no step.
inline bool is_exposed(trace::ResourceId id, const trace::State& state) {
  return state.live(id).resource.memory != trace::MemoryKind::device;
}

/// Whether a chain takes inputs to exposed memory as apply_input() does. One whose results go into a new
/// trace takes whole pages, because that trace will say so.
inline bool keeps_drift_beside_inputs(const Options& options) {
  return options.sink == nullptr;
}

}  // namespace lockstep::replay
