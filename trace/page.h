#pragma once

// Contents are cut into pages, and a page is known by its hash.

#include <vector>

#include "base/hash.h"

namespace lockstep::trace {

constexpr size_t page_size = 64 * 1024;

constexpr uint64_t page_count(uint64_t bytes) {
  return ceil_div(bytes, page_size);
}

/// The XXH3-128 of at most page_size bytes, padded with zeros to page_size.
Hash hash_page(ByteView bytes);

/// The hash of the page of zeros, which every resource starts with and no trace stores.
const Hash& zero_page();

/// Page `index` of `contents`; the last may be short.
ByteView page_of(ByteView contents, uint64_t index);

/// Bytes that belong to no resource: an upload, a readback, a module image.
struct Blob {
  uint64_t size = 0;
  std::vector<Hash> pages;

  friend bool operator==(const Blob&, const Blob&) = default;
};

}  // namespace lockstep::trace
