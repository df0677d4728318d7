#include "trace/storage/sparse_page.h"

#include <bit>

#include "base/error.h"
#include "base/vector_level.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lockstep::trace {
namespace {

// A mask is a byte that says which of a group of 8 bytes are not zero. Most masks are zero too, and are
// left out in the same way.
constexpr size_t group = 8;
constexpr size_t mask_count = page_size / group;
constexpr size_t outer_mask_count = mask_count / group;

#if defined(__x86_64__)
/// For each mask, the byte shuffles that drop its group's zeros, and that put them back.
struct Shuffles {
  std::array<std::array<uint8_t, group>, 256> squeeze{};
  std::array<std::array<uint8_t, group>, 256> spread{};
};

constexpr Shuffles shuffles = [] {
  constexpr uint8_t gives_zero = 0x80;
  Shuffles made;
  for (unsigned mask = 0; mask < 256; ++mask) {
    for (uint8_t at = 0, kept = 0; at < group; ++at) {
      const bool is_kept = (mask >> at & 1) != 0;
      made.spread[mask][at] = is_kept ? kept : gives_zero;
      if (is_kept) made.squeeze[mask][kept++] = at;
    }
  }
  return made;
}();

[[gnu::target("avx2")]] void shuffle_group(const uint8_t* from, const uint8_t* order, uint8_t* to) {
  _mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(from), _mm_loadu_si64(order)));
}

[[gnu::target("avx2")]] size_t squeeze_with_avx2(ByteView bytes, uint8_t* masks, uint8_t* values) {
  size_t kept = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(__m256i)) {
    const __m256i chunk = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&bytes[at]));
    const uint32_t four = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(chunk, _mm256_setzero_si256()));
    store(masks + at / group, four);
#pragma GCC unroll 4
    for (size_t first = 0; first < sizeof(__m256i); first += group) {
      const auto mask = static_cast<uint8_t>(four >> first);
      shuffle_group(&bytes[at + first], shuffles.squeeze[mask].data(), values + kept);
      kept += __builtin_popcount(mask);
    }
  }
  return kept;
}

/// Goes on while a whole group of values can be read. Advances all three views.
[[gnu::target("avx2")]] void spread_with_avx2(ByteView& masks, ByteView& values, MutableByteView& bytes) {
  const uint8_t* const mask = masks.data();
  const uint8_t* const from = values.data();
  uint8_t* const to = bytes.data();
  size_t done = 0;
  size_t taken = 0;
  for (const size_t count = masks.size(), size = values.size(); done < count && taken + group <= size;
       ++done) {
    const uint8_t bits = mask[done];
    shuffle_group(from + taken, shuffles.spread[bits].data(), to + done * group);
    taken += __builtin_popcount(bits);
  }
  masks = masks.subspan(done);
  values = values.subspan(taken);
  bytes = bytes.subspan(done * group);
}
#endif

/// Returns how many values there are. `values` has room for all of `bytes`.
size_t squeeze(ByteView bytes, uint8_t* masks, uint8_t* values) {
#if defined(__x86_64__)
  if (vector_level() >= VectorLevel::avx2) return squeeze_with_avx2(bytes, masks, values);
#endif
  size_t kept = 0;
  for (size_t first = 0; first < bytes.size(); first += group) {
    unsigned mask = 0;
    for (size_t at = 0; at < group; ++at) {
      const unsigned is_kept = bytes[first + at] != 0 ? 1 : 0;
      values[kept] = bytes[first + at];
      kept += is_kept;
      mask |= is_kept << at;
    }
    masks[first / group] = static_cast<uint8_t>(mask);
  }
  return kept;
}

/// Returns the values that are left over.
ByteView spread(ByteView masks, ByteView values, MutableByteView bytes) {
#if defined(__x86_64__)
  if (vector_level() >= VectorLevel::avx2) spread_with_avx2(masks, values, bytes);
#endif
  std::memset(bytes.data(), 0, bytes.size());
  size_t taken = 0;
  for (size_t i = 0; i < masks.size(); ++i) {
    for (unsigned mask = masks[i]; mask != 0; mask &= mask - 1) {
      if (taken == values.size()) fail("a page has fewer bytes than its masks say");
      bytes[i * group + std::countr_zero(mask)] = values[taken++];
    }
  }
  return values.subspan(taken);
}

}  // namespace

SparsePage::SparsePage(ByteView filtered) {
  constexpr size_t part_size = page_size / filtered_parts;
  std::array<uint8_t, mask_count> all_masks;
  size_t kept = 0;
  for (size_t part = 0; part < filtered_parts; ++part) {
    const size_t start = part * part_size;
    kept += squeeze(filtered.subspan(start, part_size), &all_masks[start / group], &values_[kept]);
    part_ends_[part] = kept;
  }
  masks_size_ = outer_mask_count + squeeze(all_masks, masks_.data(), &masks_[outer_mask_count]);
}

void SparsePage::expand(ByteView encoded, MutableByteView filtered) {
  if (encoded.size() < outer_mask_count) fail("a page is too short for its masks");
  std::array<uint8_t, mask_count> all_masks;
  const ByteView values =
      spread(encoded.first(outer_mask_count), encoded.subspan(outer_mask_count), all_masks);
  if (!spread(all_masks, values, filtered).empty()) fail("a page has more bytes than its masks say");
}

}  // namespace lockstep::trace
