#pragma once

// A filtered page without its zeros, which leaves zstd a fraction of the bytes to search.
// See trace/README.md.

#include <array>

#include "trace/storage/page_filter.h"

namespace lockstep::trace {

class SparsePage {
 public:
  static constexpr size_t largest_size = page_size / 64 + page_size / 8 + page_size;

  explicit SparsePage(ByteView filtered);

  /// The first part of the encoding: bit masks that say which bytes are not zero.
  ByteView masks() const { return ByteView(masks_).first(masks_size_); }
  /// The second part: the bytes that are not zero.
  ByteView values() const { return ByteView(values_).first(part_ends_.back()); }
  /// Where each filtered part ends among the values.
  const std::array<size_t, filtered_parts>& part_ends() const { return part_ends_; }

  /// Fills a whole page. Throws unless `encoded` has as many bytes as its masks say.
  static void expand(ByteView encoded, MutableByteView filtered);

 private:
  std::array<uint8_t, page_size / 64 + page_size / 8> masks_;
  std::array<uint8_t, page_size> values_;
  size_t masks_size_;
  std::array<size_t, filtered_parts> part_ends_;
};

}  // namespace lockstep::trace
