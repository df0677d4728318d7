#pragma once

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

/// An atomic's operation on one type.
struct AtomicUpdate {
  Handler on_lanes = nullptr;
  /// Updates `size` bytes of global memory with as many of operands.
  void (*on_range)(uint8_t* memory, const uint8_t* operands, uint32_t size) = nullptr;
};

AtomicUpdate take_update(Decoder& d, Type type);

}  // namespace lockstep::engine::cpu
