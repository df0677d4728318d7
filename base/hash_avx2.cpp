#include "base/hash_avx2.h"

// xxHash picks its loops as it is included, so this is a second copy of it. Only its own functions, which
// are static, are compiled for AVX2.
#if defined(__x86_64__)
#include <immintrin.h>
#define XXH_VECTOR XXH_AVX2
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace lockstep {

Hash hash128_avx2(const uint8_t* bytes, size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(bytes, size);
  return {hash.low64, hash.high64};
}

uint64_t hash64_avx2(const uint8_t* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace lockstep

#if defined(__x86_64__) && defined(__clang__)
#pragma clang attribute pop
#endif
