#include "compare/policy/integer_fields.h"

#include <algorithm>
#include <mutex>

#include "compare/chunks.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

constexpr size_t period = std::tuple_size_v<IntegerFields>;
/// Whole periods that fill whole registers.
constexpr size_t lanes = 4 * period;
/// Fewer values may look like integers by chance.
constexpr uint64_t least_evidence = 8;

enum Trait : uint8_t {
  nonzero,
  small,       ///< As an integer, from -256 to 1023. In f16 that is a NaN or a positive subnormal.
  medium,      ///< Likewise, up to 8191.
  upper_half,  ///< Of a 32-bit integer of up to a million.
  fading,      ///< A float that nearly underflows, or does so with a sign.
  tiny,        ///< In the lowest eighth of the exponents.
  negative,
  huge,  ///< In the highest eighth.
  traits
};
using Tally = std::array<uint64_t, traits>;
using Tallies = std::array<Tally, period>;
using LaneCounts = std::array<std::array<uint16_t, lanes>, traits>;

void add(Tally& sum, const Tally& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus());
}

/// `out` gets the 32-bit words of `golden` that differ from `before`, and zeros for the rest.
void keep_changed(const uint8_t* golden, const uint8_t* before, size_t size, uint8_t* __restrict out) {
  for (size_t nth = 0; nth < size / sizeof(uint32_t); ++nth) {
    const auto word = load<uint32_t>(golden + nth * sizeof(uint32_t));
    store(out + nth * sizeof word, word != load<uint32_t>(before + nth * sizeof word) ? word : 0);
  }
  const size_t rest = round_down(size, sizeof(uint32_t));
  if (!std::equal(golden + rest, golden + size, before + rest))
    std::copy(golden + rest, golden + size, out + rest);
}

/// `count` is a multiple of `lanes`. A zero has no trait.
LaneCounts count_traits(const uint8_t* words, size_t count) {
  LaneCounts counts{};
  for (size_t start = 0; start < count; start += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const auto word = load<uint16_t>(words + (start + lane) * sizeof(uint16_t));
      const uint16_t magnitude = word & 0x7fff;
      const auto within = [](uint16_t value, uint16_t first, uint16_t last) -> uint16_t {
        return static_cast<uint16_t>(value - first) <= last - first ? 1 : 0;
      };
      const uint16_t is_small = within(word, 1, 0x3ff) | within(word, 0xff00, 0xffff);
      counts[nonzero][lane] += within(word, 1, 0xffff);
      counts[small][lane] += is_small;
      counts[medium][lane] += is_small | within(word, 1, 0x1fff);
      counts[upper_half][lane] += within(word, 1, 15) | within(word, 0xffff, 0xffff);
      counts[fading][lane] += ~is_small & within(magnitude, 1, 0x1fff);
      counts[tiny][lane] += within(magnitude, 1, 0xfff);
      counts[negative][lane] += within(word, 0x8000, 0xffff);
      counts[huge][lane] += within(magnitude, 0x7000, 0x7fff);
    }
  }
  return counts;
}

Tallies take_tallies(ByteView golden, ByteView before, ThreadPool* pool) {
  constexpr size_t lane_bytes = lanes * sizeof(uint16_t);
  constexpr size_t chunk = 341 * lane_bytes;  // About 64 KiB, which no lane's count overflows on.
  Tallies tallies{};
  std::mutex mutex;
  for_each_chunk(pool, golden.size(), chunk, [&](uint64_t start, uint64_t end) {
    Bytes words(round_up(end - start, lane_bytes));
    if (before.empty()) {
      std::copy_n(&golden[start], end - start, words.data());
    } else {
      vectorized<keep_changed>(&golden[start], &before[start], end - start, words.data());
    }
    const LaneCounts counts = vectorized<count_traits>(words.data(), words.size() / sizeof(uint16_t));
    Tallies own{};
    for (size_t trait = 0; trait < traits; ++trait) {
      for (size_t lane = 0; lane < lanes; ++lane) own[lane % period][trait] += counts[trait][lane];
    }
    const std::lock_guard lock(mutex);
    for (size_t field = 0; field < period; ++field) add(tallies[field], own[field]);
  });
  return tallies;
}

bool nearly_all(const Tally& field, Trait trait) {
  return field[nonzero] != 0 && 16 * field[trait] >= 15 * field[nonzero];
}

bool are_floats(const Tally& field) {
  return 16 * field[small] < field[nonzero];
}

bool are_shorts(const Tally& field, const module::StoreKinds& kind) {
  return kind.integers ? nearly_all(field, medium) : nearly_all(field, small) && field[fading] == 0;
}

/// Lower halves of integers spread evenly over the exponents, and so reach the sign only past the highest.
bool are_words(const Tally& lower, const Tally& upper) {
  const bool spread = 16 * lower[tiny] >= lower[nonzero] && (lower[negative] == 0 || lower[huge] != 0);
  return lower[nonzero] >= least_evidence && upper[upper_half] == upper[nonzero] &&
         (spread || nearly_all(lower, small) || upper[nonzero] >= lower[nonzero]);
}

bool are_integers(const Tallies& tallies, uint64_t index, const module::StoreKinds& kind) {
  const auto field = [&](uint64_t place, uint64_t length) {
    Tally sum{};
    for (uint64_t at = place % length; at < period; at += length) add(sum, tallies[at]);
    return sum;
  };
  if (!kind.only_floats() && are_shorts(field(index, 1), kind)) return true;
  return std::ranges::any_of(std::array{2U, 3U, 4U, 6U, 8U}, [&](uint64_t length) {
    const Tally own = field(index, length);
    const bool stands_out = own[nonzero] >= least_evidence && are_shorts(own, kind);
    // An integer that is packed into one word with a float is stored as that float is.
    if (kind.only_floats()) return length % 2 == 0 && stands_out && are_floats(field(index ^ 1, length));
    for (uint64_t other = 0; stands_out && other < length; ++other) {
      if (are_floats(field(other, length))) return true;
    }
    return length % 2 == 0 && are_words(field(index - index % 2, length), field(index | 1, length));
  });
}

}  // namespace

IntegerFields find_integer_fields(ByteView golden, ByteView before, const module::StoreKinds& kind,
                                  ThreadPool* pool) {
  const Tallies tallies = take_tallies(golden, before, pool);
  IntegerFields found{};
  for (size_t index = 0; index < period; ++index) found[index] = are_integers(tallies, index, kind);
  return found;
}

}  // namespace lockstep::compare
