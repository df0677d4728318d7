#pragma once

// The hashes of hash.h, for processors that have AVX2.

#include "base/hash.h"

namespace lockstep {

Hash hash128_avx2(const uint8_t* bytes, size_t size);
uint64_t hash64_avx2(const uint8_t* bytes, size_t size, uint64_t seed);

}  // namespace lockstep
