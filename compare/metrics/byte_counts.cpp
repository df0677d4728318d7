#include "compare/metrics/byte_counts.h"

#include <array>
#include <mutex>

#include "compare/chunks.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

/// Each byte of a word is a counter of its own, which this many words cannot overflow.
constexpr size_t block_words = 128;
constexpr size_t block_bytes = block_words * sizeof(uint64_t);

/// 1 in each byte in which the two blocks' `nth` words differ.
uint64_t unequal(const uint8_t* one, const uint8_t* other, size_t nth) {
  constexpr uint64_t low = 0x7f7f7f7f7f7f7f7f;
  const uint64_t word = load<uint64_t>(one + 8 * nth) ^ load<uint64_t>(other + 8 * nth);
  return ((((word & low) + low) | word) & ~low) >> 7;
}

uint64_t sum_of_bytes(uint64_t word) {
  constexpr uint64_t even = 0x00ff00ff00ff00ff;
  return ((word & even) + (word >> 8 & even)) * 0x0001000100010001 >> 48;
}

uint64_t count_differing(const uint8_t* golden, const uint8_t* actual) {
  uint64_t differing = 0;
  for (size_t nth = 0; nth < block_words; ++nth) differing += unequal(golden, actual, nth);
  return sum_of_bytes(differing);
}

std::array<uint64_t, 2> count_one_sided(const uint8_t* golden, const uint8_t* actual,
                                        const uint8_t* golden_before, const uint8_t* actual_before) {
  uint64_t missed = 0;
  uint64_t extra = 0;
  for (size_t nth = 0; nth < block_words; ++nth) {
    const uint64_t wrong = unequal(golden, actual, nth);
    const uint64_t by_golden = unequal(golden, golden_before, nth);
    const uint64_t by_engine = unequal(actual, actual_before, nth);
    missed += wrong & by_golden & ~by_engine;
    extra += wrong & by_engine & ~by_golden;
  }
  return {sum_of_bytes(missed), sum_of_bytes(extra)};
}

template <class Pixel>
uint32_t count_words(const uint8_t* golden, const uint8_t* actual, size_t size) {
  uint32_t count = 0;
  for (size_t nth = 0; nth < size / sizeof(Pixel); ++nth)
    count += load<Pixel>(golden + nth * sizeof(Pixel)) != load<Pixel>(actual + nth * sizeof(Pixel));
  return count;
}

/// The last may be short.
uint64_t count_pixels(const uint8_t* golden, const uint8_t* actual, size_t size, size_t pixel_bytes) {
  uint64_t count = 0;
  size_t at = round_down(size, pixel_bytes);
  switch (pixel_bytes) {
    case 1: count = vectorized<count_words<uint8_t>>(golden, actual, size); break;
    case 2: count = vectorized<count_words<uint16_t>>(golden, actual, size); break;
    case 4: count = vectorized<count_words<uint32_t>>(golden, actual, size); break;
    case 8: count = vectorized<count_words<uint64_t>>(golden, actual, size); break;
    default: at = 0;
  }
  for (; at < size; at += pixel_bytes)
    count += std::memcmp(golden + at, actual + at, std::min(pixel_bytes, size - at)) != 0;
  return count;
}

ByteCounts count_part(const Contents& contents, uint64_t start, uint64_t end) {
  const std::array sides{contents.golden, contents.actual, contents.golden_before,
                         contents.actual_before.empty() ? contents.golden_before : contents.actual_before};
  ByteCounts counts;
  std::array<Bytes, 4> padded;
  for (uint64_t at = start; at < end; at += block_bytes) {
    const size_t size = std::min(block_bytes, end - at);
    if (std::memcmp(&sides[0][at], &sides[1][at], size) == 0) continue;
    std::array<const uint8_t*, 4> block{};
    for (size_t side = 0; side < sides.size() && !sides[side].empty(); ++side) {
      block[side] = &sides[side][at];
      if (size == block_bytes) continue;
      padded[side].resize(block_bytes);
      std::copy_n(block[side], size, padded[side].begin());
      block[side] = padded[side].data();
    }
    if (counts.differing == 0)
      counts.first = at + (std::mismatch(block[0], block[0] + size, block[1]).first - block[0]);
    counts.differing += vectorized<count_differing>(block[0], block[1]);
    if (block[2] == nullptr) continue;
    const auto [missed, extra] = vectorized<count_one_sided>(block[0], block[1], block[2], block[3]);
    counts.missed += missed;
    counts.extra += extra;
  }
  return counts;
}

}  // namespace

void ByteCounts::add(const ByteCounts& more) {
  if (more.differing == 0) return;
  first = differing == 0 ? more.first : std::min(first, more.first);
  differing += more.differing;
  missed += more.missed;
  extra += more.extra;
  pixels += more.pixels;
}

Contents slice(const Contents& contents, uint64_t offset, uint64_t size) {
  const auto part = [&](ByteView bytes) { return bytes.empty() ? bytes : bytes.subspan(offset, size); };
  return {part(contents.golden), part(contents.actual), part(contents.golden_before),
          part(contents.actual_before)};
}

ByteCounts count_bytes(const Contents& contents, ThreadPool* pool, size_t pixel_bytes) {
  ByteCounts total;
  std::mutex mutex;
  const uint64_t chunk = round_up(chunk_bytes, std::max<size_t>(pixel_bytes, 1));
  for_each_chunk(pool, contents.golden.size(), chunk, [&](uint64_t start, uint64_t end) {
    ByteCounts part = count_part(contents, start, end);
    if (part.differing == 0) return;
    if (pixel_bytes != 0)
      part.pixels = count_pixels(&contents.golden[start], &contents.actual[start], end - start, pixel_bytes);
    const std::lock_guard lock(mutex);
    total.add(part);
  });
  return total;
}

}  // namespace lockstep::compare
