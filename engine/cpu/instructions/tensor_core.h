#pragma once

// D = A × B + C, as an H100 or H200 computes it.

#include "engine/cpu/instructions/fragments.h"

namespace lockstep::engine::cpu {

struct MatrixProduct {
  enum class Combination : uint8_t { multiply, exclusive_or };

  Fragment a, b, c, d;
  Slot members = no_slot;
  image::Rounding rounding = image::Rounding::nearest_even;  ///< Of f64.
  bool saturate = false;                                     ///< Of integers.
  Combination combination = Combination::multiply;
  /// The first half of the products is added to C, and then the second to that.
  bool in_halves = false;
  /// For a sparse A, which holds half of each row: the slot that says which half, and in which lanes.
  Slot metadata = no_slot;
  uint32_t selector = 0;
};

void emit_product(Decoder& d, MatrixProduct product);

}  // namespace lockstep::engine::cpu
