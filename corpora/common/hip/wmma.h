#pragma once

// RDNA4's 16×16×16 matrix multiply of halves with float sums, over 32 lanes.

#include "port.h"

namespace lockstep::corpus {

/// Row `lane % 16` of A, or that column of B: eight halves from 8 * (lane / 16) on.
struct Fragment {
  uint32_t pair[4];
};

/// Column `lane % 16` of C or D: eight rows from 8 * (lane / 16) on.
struct Sums {
  float row[8];
};

/// A × B + C. Every lane must call it.
__device__ inline Sums wmma(Fragment a, Fragment b, Sums c, [[maybe_unused]] uint32_t lane) {
#if defined(__gfx1200__) || defined(__gfx1201__)
  using Half8 = _Float16 __attribute__((ext_vector_type(8)));
  using Float8 = float __attribute__((ext_vector_type(8)));
  return __builtin_bit_cast(
      Sums, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(
                __builtin_bit_cast(Half8, a), __builtin_bit_cast(Half8, b), __builtin_bit_cast(Float8, c)));
#else
  // The same layout, for PTX and for other Radeons.
  for (uint32_t holder = 0; holder < 32; holder += 16) {
    for (int k = 0; k < 4; ++k) {
      const uint32_t right = __shfl(b.pair[k], holder + lane % 16, 32);
      for (uint32_t i = 0; i < 8; ++i) {
        const uint32_t left = __shfl(a.pair[k], holder + lane / 16 * 8 + i, 32);
        c.row[i] = fmaf(from_half(left), from_half(right), c.row[i]);
        c.row[i] = fmaf(from_half(left >> 16), from_half(right >> 16), c.row[i]);
      }
    }
  }
  return c;
#endif
}

}  // namespace lockstep::corpus
