#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace lockstep {

/// Steps or frames, counted from 1, both ends included. The default holds them all.
struct Range {
  uint64_t first = 1;
  uint64_t last = std::numeric_limits<uint64_t>::max();

  bool contains(uint64_t number) const { return first <= number && number <= last; }
  friend bool operator==(const Range&, const Range&) = default;
};

/// Reads "A:B", "A:", ":B" or "A".
Range parse_range(std::string_view text);
std::string to_string(const Range& range);

}  // namespace lockstep
