#include "trace/storage/page_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace lockstep::trace {
namespace {

using Layout = PageFilter::Layout;

constexpr size_t longest_distance = 64;
constexpr size_t sample_runs = 8;
constexpr size_t sample_run_size = 256;
using Histogram = std::array<uint16_t, 256>;

/// The bits that an ideal order-0 code needs for the bytes counted, in 1/256.
uint32_t entropy(const Histogram& histogram) {
  static const auto n_log_n = [] {
    std::array<uint32_t, sample_runs * sample_run_size + 1> table{};
    for (size_t n = 1; n < table.size(); ++n) table[n] = static_cast<uint32_t>(256 * n * std::log2(n));
    return table;
  }();
  size_t total = 0;
  uint32_t sum = 0;
  for (const uint16_t count : histogram) {
    total += count;
    sum += n_log_n[count];
  }
  return n_log_n[total] - sum;
}

/// Runs of bytes from all over the page, each less the one `distance` before it.
template <class Visit>
void sample(const uint8_t* page, size_t distance, const Visit& visit) {
  static constexpr std::array<uint8_t, sample_run_size> zeros{};
  for (size_t start = longest_distance; start < page_size; start += page_size / sample_runs) {
    const uint8_t* const earlier = distance == 0 ? zeros.data() : page + start - distance;
    std::array<uint8_t, sample_run_size> run;
    for (size_t at = 0; at < run.size(); ++at) run[at] = page[start + at] - earlier[at];
    visit(run);
  }
}

/// Grows as the logarithms of the deltas do. Unlike a histogram, it is counted a register at a time.
uint32_t roughness(const uint8_t* page, size_t distance) {
  using Lanes [[gnu::vector_size(16)]] = int8_t;
  uint32_t total = 0;
  sample(page, distance, [&](const auto& run) {
    Lanes sums{};
    for (size_t at = 0; at < run.size(); at += sizeof(Lanes)) {
      const auto delta = load<Lanes>(&run[at]);
      const Lanes size = delta ^ (delta < 0);
      // A comparison gives -1 where it holds.
      sums -= (delta != 0) + (size > 1) + (size > 3) + (size > 7) + (size > 15) + (size > 31);
    }
    for (const uint8_t sum : std::bit_cast<std::array<uint8_t, sizeof(Lanes)>>(sums)) total += sum;
  });
  return total;
}

struct Cost {
  uint32_t plain = 0;
  uint32_t planes = 0;
  uint32_t zeros = 0;
};

Cost estimate(const uint8_t* page, size_t distance) {
  std::array<Histogram, filtered_parts> planes{};
  sample(page, distance, [&](const auto& run) {
    for (size_t at = 0; at < run.size(); at += filtered_parts) {
      for (size_t plane = 0; plane < filtered_parts; ++plane) ++planes[plane][run[at + plane]];
    }
  });
  Histogram together{};
  Cost cost;
  for (const Histogram& plane : planes) {
    cost.planes += entropy(plane);
    for (size_t value = 0; value < together.size(); ++value) together[value] += plane[value];
  }
  cost.plain = entropy(together);
  cost.zeros = together[0];
  return cost;
}

size_t plane_count(PageFilter filter) {
  if (filter.layout == Layout::planes || filter.distance <= filtered_parts) return filtered_parts;
  if (!std::has_single_bit(filter.distance) || filter.distance > longest_distance)
    fail("a page has texels of {} bytes", filter.distance);
  return filter.distance;
}

/// Where the plane of byte `byte` of each texel starts. Those of one part lie together.
size_t plane_start(size_t byte, size_t planes) {
  return byte % filtered_parts * (page_size / filtered_parts) + byte / filtered_parts * (page_size / planes);
}

// Bytes are dealt into planes by parting the even from the odd, again and again, which compilers vectorise.
// A tile at a time, that happens in the first-level cache.
constexpr size_t tile_size = 4096;
using Tile = std::array<uint8_t, tile_size>;

void unzip(const uint8_t* __restrict pairs, size_t count, uint8_t* __restrict even, uint8_t* __restrict odd) {
  for (size_t i = 0; i < count; ++i) {
    const auto pair = load<uint16_t>(pairs + 2 * i);
    even[i] = static_cast<uint8_t>(pair);
    odd[i] = pair >> 8;
  }
}

void zip(const uint8_t* __restrict even, const uint8_t* __restrict odd, size_t count,
         uint8_t* __restrict pairs) {
  for (size_t i = 0; i < count; ++i) {
    pairs[2 * i] = even[i];
    pairs[2 * i + 1] = odd[i];
  }
}

/// The deltas of the tile at `start`.
void take_deltas(const uint8_t* __restrict page, size_t start, size_t distance, uint8_t* __restrict to) {
  const size_t kept = start == 0 ? distance : 0;
  std::copy_n(page + start, kept, to);
  for (size_t at = kept; at < tile_size; ++at) to[at] = page[start + at] - page[start + at - distance];
}

using Register [[gnu::vector_size(16)]] = uint8_t;

/// Byte i of the result is byte `Pick(i)` of `bytes`, or zero if that is 16 or more.
template <auto Pick>
Register shuffled(Register bytes) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(bytes, Register{}, Pick(I)...);
  }
  (std::make_index_sequence<sizeof(Register)>());
}

template <size_t Distance>
constexpr int from_before(size_t at) {
  return at < Distance ? sizeof(Register) + at + sizeof(Register) - Distance : at - Distance;
}

/// Adds to each texel all those before it in the register.
template <size_t Distance>
Register summed(Register deltas) {
  if constexpr (Distance >= sizeof(Register)) {
    return deltas;
  } else {
    return summed<2 * Distance>(deltas + shuffled<from_before<Distance>>(deltas));
  }
}

/// For texels smaller than a register.
template <class Texel>
void sum_small_deltas(uint8_t* page) {
  using Texels [[gnu::vector_size(sizeof(Register))]] = Texel;
  Register carry{};
  for (size_t at = 0; at < page_size; at += sizeof(Register)) {
    const Register sums = summed<sizeof(Texel)>(load<Register>(page + at));
    store(page + at, sums + carry);
    carry +=
        std::bit_cast<Register>(Texels{} + std::bit_cast<Texels>(sums)[sizeof(Register) / sizeof(Texel) - 1]);
  }
}

/// Keeps the running sums in registers: loading what was just stored is slow.
template <size_t Distance>
void sum_large_deltas(uint8_t* page) {
  Register sums[Distance / sizeof(Register)]{};  // NOLINT(modernize-avoid-c-arrays)
  for (uint8_t* at = page; at < page + page_size;) {
    for (Register& sum : sums) {
      store(at, sum += load<Register>(at));
      at += sizeof(Register);
    }
  }
}

void sum_deltas(uint8_t* page, size_t distance) {
  if (distance == 2) return sum_small_deltas<uint16_t>(page);
  if (distance == 4) return sum_small_deltas<uint32_t>(page);
  if (distance == 8) return sum_small_deltas<uint64_t>(page);
  if (distance == 16) return sum_large_deltas<16>(page);
  if (distance == 32) return sum_large_deltas<32>(page);
  if (distance == 64) return sum_large_deltas<64>(page);
  for (size_t at = distance; at < page_size; ++at) page[at] += page[at - distance];
}

}  // namespace

PageFilter choose_filter(ByteView page) {
  uint8_t smoothest = 0;
  uint32_t least = UINT32_MAX;
  for (const uint8_t distance : {2, 4, 8, 16, 32, 64}) {
    if (const uint32_t sum = roughness(page.data(), distance); sum < least) {
      least = sum;
      smoothest = distance;
    }
  }
  const Cost bytes = estimate(page.data(), 0);
  const Cost deltas = estimate(page.data(), smoothest);
  // Split four ways, even a random sample seems a little more orderly; planes must gain more than that.
  constexpr double margin = 0.92;
  if (std::min(bytes.planes, deltas.planes) >= margin * bytes.plain) return {};
  const bool takes_deltas = deltas.planes < bytes.planes;
  const bool is_sparse = (takes_deltas ? deltas : bytes).zeros >= sample_runs * sample_run_size / 3;
  return {is_sparse ? Layout::sparse_planes : Layout::planes, takes_deltas ? smoothest : uint8_t{0}};
}

void apply_filter(PageFilter filter, ByteView page, MutableByteView filtered) {
  const size_t planes = plane_count(filter);
  const size_t piece = tile_size / planes;
  alignas(64) std::array<Tile, 2> tiles;
  for (size_t start = 0; start < page_size; start += tile_size) {
    const uint8_t* tile = &page[start];
    if (filter.distance != 0) {
      take_deltas(page.data(), start, filter.distance, tiles[0].data());
      tile = tiles[0].data();
    }
    for (size_t made = 1, next = 1; made < planes / 2; made *= 2, next ^= 1) {
      unzip(tile, tile_size / 2, tiles[next].data(), &tiles[next][tile_size / 2]);
      tile = tiles[next].data();
    }
    const auto plane = [&](size_t byte) { return &filtered[plane_start(byte, planes) + start / planes]; };
    for (size_t byte = 0; byte < planes / 2; ++byte)
      unzip(tile + 2 * byte * piece, piece, plane(byte), plane(byte + planes / 2));
  }
}

void undo_filter(PageFilter filter, ByteView filtered, MutableByteView page) {
  const size_t planes = plane_count(filter);
  const size_t piece = tile_size / planes;
  alignas(64) std::array<Tile, 2> tiles;
  for (size_t start = 0; start < page_size; start += tile_size) {
    uint8_t* tile = tiles[0].data();
    uint8_t* spare = tiles[1].data();
    const auto plane = [&](size_t byte) { return &filtered[plane_start(byte, planes) + start / planes]; };
    for (size_t byte = 0; byte < planes / 2; ++byte)
      zip(plane(byte), plane(byte + planes / 2), piece, tile + 2 * byte * piece);
    for (size_t left = planes / 2; left > 1; left /= 2) {
      zip(tile, tile + tile_size / 2, tile_size / 2, left == 2 ? &page[start] : spare);
      std::swap(tile, spare);
    }
  }
  if (filter.distance != 0) sum_deltas(page.data(), filter.distance);
}

}  // namespace lockstep::trace
