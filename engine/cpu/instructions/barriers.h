#pragma once

// How asynchronous copies signal the mbarrier whose address is operand `address`.

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

void emit_arrivals(Decoder& d, size_t address, uint32_t arrivals);
void emit_bytes_arrived(Decoder& d, size_t address, Value bytes);

}  // namespace lockstep::engine::cpu
