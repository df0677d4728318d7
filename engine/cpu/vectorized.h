#pragma once

// Operations are plain loops over lanes, compiled once for each set of vector instructions. Every version
// gives the same bits. There is none for AVX-512: 32 lanes are too few to repay its time in the compiler.

#include "base/vector_level.h"
#include "engine/cpu/program.h"

namespace lockstep::engine::cpu {

#if defined(__x86_64__)
template <Handler Run>
[[gnu::target("avx2,fma,f16c"), gnu::flatten]] void with_avx2(Warp& warp, const Op& op) {
  Run(warp, op);
}
#endif

/// The best version of `Run` for this processor. It covers what is inlined into `Run`.
template <Handler Run>
Handler vectorized() {
#if defined(__x86_64__)
  if (vector_level() >= VectorLevel::avx2) return with_avx2<Run>;
#endif
  return Run;
}

}  // namespace lockstep::engine::cpu
