#pragma once

// Which vector instructions to use, chosen at run time.

#include <cstdint>
#include <string_view>

namespace lockstep {

/// `avx2` includes F16C and FMA.
enum class VectorLevel : uint8_t { baseline, avx2, avx512 };

std::string_view to_string(VectorLevel level);
/// The best that this processor has.
VectorLevel best_vector_level();
/// The level in use: the best, unless limit_vector_level() has lowered it.
VectorLevel vector_level();
/// For tests and benchmarks: uses nothing above `level` from now on.
void limit_vector_level(VectorLevel level);

}  // namespace lockstep
