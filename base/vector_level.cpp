#include "base/vector_level.h"

#include <algorithm>
#include <array>
#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace lockstep {
namespace {

std::atomic<VectorLevel>& current_level() {
  static std::atomic<VectorLevel> level = best_vector_level();
  return level;
}

}  // namespace

std::string_view to_string(VectorLevel level) {
  constexpr std::array<std::string_view, 3> names{"baseline", "AVX2", "AVX-512"};
  return names.at(static_cast<size_t>(level));
}

VectorLevel best_vector_level() {
#if defined(__x86_64__)
  // Clang 14 does not know F16C by name.
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  if ((features & bit_F16C) == 0 || (features & bit_FMA) == 0) return VectorLevel::baseline;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return VectorLevel::avx512;
  }
  if (__builtin_cpu_supports("avx2")) return VectorLevel::avx2;
#endif
  return VectorLevel::baseline;
}

VectorLevel vector_level() {
  return current_level().load(std::memory_order_relaxed);
}

void limit_vector_level(VectorLevel level) {
  current_level() = std::min(level, best_vector_level());
}

}  // namespace lockstep
