#pragma once

#include "trace/state.h"

namespace lockstep::replay {

/// Whether the host or another API can read and write the resource with no step.
inline bool is_exposed(trace::ResourceId id, const trace::State& state) {
  return state.live(id).resource.memory != trace::MemoryKind::device;
}

}  // namespace lockstep::replay
