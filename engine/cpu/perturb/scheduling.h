#pragma once

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// Emits, ahead of the instruction's own operations, those at which a changed order of threads takes effect.
void add_scheduling_points(Decoder& d);

}  // namespace lockstep::engine::cpu
