#pragma once

#include <compare>
#include <functional>
#include <string>

#include "base/bytes.h"

namespace lockstep {

/// An XXH3-128 value.
struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  friend auto operator<=>(const Hash&, const Hash&) = default;
};

Hash hash128(ByteView bytes);
uint64_t hash64(ByteView bytes, uint64_t seed = 0);

/// 32 hex digits, as `xxh128sum` prints them.
std::string to_string(const Hash& hash);

}  // namespace lockstep

template <>
struct std::hash<lockstep::Hash> {
  size_t operator()(const lockstep::Hash& value) const noexcept { return value.low; }
};
