#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

namespace lockstep::test {

/// Without the standard's distributions, so that a seed means the same with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t word() { return engine_(); }
  uint64_t below(uint64_t bound) { return word() % bound; }
  bool one_in(uint64_t count) { return below(count) == 0; }
  /// From 1 to `most`, with every order of magnitude about as likely.
  uint64_t size(uint64_t most) {
    return 1 + below(std::max<uint64_t>(most >> below(std::bit_width(most)), 1));
  }

  std::vector<uint8_t> bytes(size_t count) {
    std::vector<uint8_t> result(count);
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
      const uint64_t value = word();
      std::memcpy(&result[at], &value, std::min(sizeof value, count - at));
    }
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lockstep::test
