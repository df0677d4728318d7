#pragma once

#include <algorithm>
#include <set>

#include "base/thread_pool.h"
#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::replay {

/// Consecutive pages of one resource, which are read, changed or compared as one buffer.
struct Window {
  /// A pointer at a 4-byte offset may lie across a page's edge. With `margins`, the buffer reaches far enough
  /// into the neighbouring pages to hold all of it.
  Window(const trace::Resource& of, uint32_t first, uint32_t count, bool margins);

  static constexpr uint32_t most_pages = 256;
  static constexpr uint64_t most_bytes = most_pages * trace::page_size + 2 * sizeof(uint32_t);

  /// The windows that cover `pages`, each small enough to be held in memory several times.
  static std::vector<Window> over(const trace::Resource& resource, const std::set<uint32_t>& pages,
                                  bool margins);

  uint64_t size() const { return end - start; }
  /// The part of such a buffer that is not margin, or one page of it.
  template <class Buffer>
  auto pages(Buffer& bytes) const {
    return part(std::span(bytes), first_page, end_page);
  }
  template <class Buffer>
  auto page(Buffer& bytes, uint32_t index) const {
    return part(std::span(bytes), index, index + uint64_t{1});
  }

  /// What `live` holds here. Pages of which the trace keeps only the hash read as zeros.
  Bytes read(const trace::Reader& reader, const trace::LiveResource& live, ThreadPool& pool) const;
  /// Likewise. `at_hand(index)` gives a page that need not be decompressed, or nothing.
  void read(const trace::Reader& reader, const trace::LiveResource& live, ThreadPool& pool,
            MutableByteView into, const std::function<ByteView(uint32_t)>& at_hand = {}) const;

  const trace::Resource& resource;
  uint32_t first_page;
  uint32_t end_page;
  uint64_t start;  ///< In the resource, margins included; likewise `end`.
  uint64_t end;

 private:
  template <class View>
  View part(View bytes, uint64_t from, uint64_t to) const {
    const uint64_t offset = from * trace::page_size;
    return bytes.subspan(offset - start, std::min(to * trace::page_size, resource.size) - offset);
  }
};

/// As Reader::read_blob(), on all cores, for a blob that a State has validated. `at_hand` is as above.
void read_blob(const trace::Reader& reader, const trace::Blob& blob, ThreadPool& pool, MutableByteView into,
               const std::function<ByteView(uint32_t)>& at_hand = {});

}  // namespace lockstep::replay
