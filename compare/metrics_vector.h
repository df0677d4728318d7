#pragma once

// Plain loops, compiled once for each set of vector instructions and chosen at run time.
//
// Every version gives the same bits: nothing is fused or reassociated, and a sum of floats keeps a fixed
// number of lanes whatever the width of the registers.

#include <cstdint>
#include <string_view>

namespace lockstep::compare {

enum class VectorLevel : uint8_t { baseline, avx2, avx512 };

std::string_view to_string(VectorLevel level);
/// The best that this processor has.
VectorLevel best_vector_level();
/// The one in use.
VectorLevel vector_level();
/// For tests and benchmarks: uses nothing above `level` from now on.
void limit_vector_level(VectorLevel level);

namespace detail {

#if defined(__x86_64__)
template <auto Loop, class... Args>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Args... args) {
  return Loop(args...);
}

template <auto Loop, class... Args>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl"), gnu::flatten]] auto with_avx512(Args... args) {
  return Loop(args...);
}
#endif

}  // namespace detail

/// Calls `Loop(args...)`.
template <auto Loop, class... Args>
auto vectorized(Args... args) {
#if defined(__x86_64__)
  switch (vector_level()) {
    case VectorLevel::avx512: return detail::with_avx512<Loop>(args...);
    case VectorLevel::avx2: return detail::with_avx2<Loop>(args...);
    case VectorLevel::baseline: break;
  }
#endif
  return Loop(args...);
}

}  // namespace lockstep::compare
