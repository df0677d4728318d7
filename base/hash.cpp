#include "base/hash.h"

#include <fmt/core.h>

// Inlined, so that the interposer brings no library into the program it records.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash_avx2.h"
#include "base/vector_level.h"

namespace lockstep {

Hash hash128(ByteView bytes) {
  if (vector_level() >= VectorLevel::avx2) return hash128_avx2(bytes.data(), bytes.size());
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

uint64_t hash64(ByteView bytes, uint64_t seed) {
  if (vector_level() >= VectorLevel::avx2) return hash64_avx2(bytes.data(), bytes.size(), seed);
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string to_string(const Hash& hash) {
  return fmt::format("{:016x}{:016x}", hash.high, hash.low);
}

}  // namespace lockstep
