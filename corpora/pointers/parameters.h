#pragma once

#include "corpora/common/device_types.h"

namespace lockstep::corpus::pointers {

#pragma pack(push, 4)
/// Both pointers lie at offsets that are not multiples of 8.
struct PackedSum {
  uint32_t count;
  DevicePointer<const uint32_t> values;
  DevicePointer<uint32_t> result;
};
#pragma pack(pop)

struct OptionalBias {
  DevicePointer<const uint32_t> value;
  DevicePointer<const uint32_t> bias;  ///< Null for none.
  DevicePointer<uint32_t> result;
};

/// Only `texture` is a handle, though the numbers beside it have its value.
struct HandleAndNumbers {
  Texture texture;
  uint64_t whole;     ///< All 64 bits of the handle.
  uint64_t low_wide;  ///< Its low 32 bits.
  uint32_t low;       ///< The same again.
  uint32_t column;
  DevicePointer<uint64_t> results;
};

}  // namespace lockstep::corpus::pointers
