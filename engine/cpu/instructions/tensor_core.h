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
  Sparsity sparsity;
};

void emit_product(Decoder& d, MatrixProduct product);

}  // namespace lockstep::engine::cpu
