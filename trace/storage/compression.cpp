#include "trace/storage/compression.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "trace/storage/sparse_page.h"

namespace lockstep::trace {
namespace {

// A page's payload: its hash, its filter, then one zstd frame.
constexpr size_t filter_at = sizeof(Hash);
constexpr size_t frame_at = filter_at + sizeof(PageFilter);
static_assert(sizeof(PageFilter) == 2);

static_assert(largest_stored_page > frame_at + ZSTD_COMPRESSBOUND(SparsePage::largest_size) + 64);

using Layout = PageFilter::Layout;
using Page = std::array<uint8_t, page_size>;

size_t checked(size_t zstd_result) {
  if (ZSTD_isError(zstd_result) != 0) fail("zstd: {}", ZSTD_getErrorName(zstd_result));
  return zstd_result;
}

/// Returns the part of `room` that it filled.
ByteView decompress_into(ByteView frame, MutableByteView room) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  return room.first(
      checked(ZSTD_decompressDCtx(context.get(), room.data(), room.size(), frame.data(), frame.size())));
}

void decompress(ByteView frame, MutableByteView into) {
  if (decompress_into(frame, into).size() != into.size()) fail("compressed data has the wrong size");
}

/// How zstd looks for matches; 0 leaves a choice to its level.
struct Search {
  int shortest_match = 0;
  int table_bits = 0;
};

/// In planes, most short or far matches are chance: they take time, and save no more than a Huffman code.
constexpr Search in_planes{7, 9};

/// Makes one frame, and returns its size. Each of `blocks` gets its own Huffman code.
size_t compress(const std::vector<ByteView>& blocks, Search search, MutableByteView frame) {
  size_t size = 0;
  for (const ByteView block : blocks) size += block.size();
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> owner(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  ZSTD_CCtx* context = owner.get();
  checked(ZSTD_CCtx_reset(context, ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, zstd_level));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, search.shortest_match));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, search.table_bits));
  checked(ZSTD_CCtx_setPledgedSrcSize(context, size));
  ZSTD_outBuffer output{frame.data(), frame.size(), 0};
  for (const ByteView& block : blocks) {
    ZSTD_inBuffer input{block.data(), block.size(), 0};
    const ZSTD_EndDirective end = &block == &blocks.back() ? ZSTD_e_end : ZSTD_e_flush;
    if (checked(ZSTD_compressStream2(context, &output, &input, end)) != 0)
      fail("zstd: no room for its output");
  }
  return output.pos;
}

size_t compress_planes(ByteView filtered, MutableByteView frame) {
  constexpr size_t part_size = page_size / filtered_parts;
  std::vector<ByteView> blocks(filtered_parts);
  for (size_t part = 0; part < filtered_parts; ++part)
    blocks[part] = filtered.subspan(part * part_size, part_size);
  return compress(blocks, in_planes, frame);
}

size_t compress_sparse_planes(ByteView filtered, MutableByteView frame) {
  // For fewer values, a code of their own costs more than it saves.
  constexpr size_t smallest_block = 8192;
  const SparsePage sparse(filtered);
  std::vector<ByteView> blocks{sparse.masks()};
  size_t start = 0;
  for (const size_t end : sparse.part_ends()) {
    if (end == start || (end - start < smallest_block && end != sparse.values().size())) continue;
    blocks.push_back(sparse.values().subspan(start, end - start));
    start = end;
  }
  return compress(blocks, in_planes, frame);
}

}  // namespace

Bytes compress_table(ByteView table) {
  Bytes payload(ZSTD_compressBound(table.size()));
  payload.resize(compress({table}, {}, payload));
  return payload;
}

Bytes decompress_table(ByteView payload) {
  // Far above any real table, yet a small file cannot claim much memory.
  const uint64_t limit =
      std::min<uint64_t>(limits::table_bytes + limits::table_ratio * payload.size(), INT32_MAX - 1);
  const uint64_t size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (size > limit) fail("a table of {} bytes states no size, or one over the limit", payload.size());
  Bytes table(size);
  decompress(payload, table);
  return table;
}

size_t compress_page(const Hash& hash, ByteView page, MutableByteView payload) {
  const PageFilter filter = choose_filter(page);
  store(payload.data(), hash);
  store(&payload[filter_at], filter);
  const MutableByteView frame = payload.subspan(frame_at);
  if (filter.layout == Layout::plain) return frame_at + compress({page}, {}, frame);
  alignas(64) Page filtered;
  apply_filter(filter, page, filtered);
  return frame_at +
         (filter.layout == Layout::planes ? compress_planes : compress_sparse_planes)(filtered, frame);
}

Bytes compress_page(const Hash& hash, ByteView page) {
  std::array<uint8_t, largest_stored_page> payload;
  return {payload.begin(), payload.begin() + compress_page(hash, page, payload)};
}

Hash stored_page_hash(ByteView payload) {
  if (payload.size() < frame_at) fail("a page's chunk is too short");
  return load<Hash>(payload.data());
}

void decompress_page(ByteView payload, MutableByteView page) {
  stored_page_hash(payload);
  const auto filter = load<PageFilter>(&payload[filter_at]);
  const ByteView frame = payload.subspan(frame_at);
  if (filter.layout == Layout::plain) return decompress(frame, page);
  alignas(64) Page filtered;
  if (filter.layout == Layout::planes) {
    decompress(frame, filtered);
  } else if (filter.layout == Layout::sparse_planes) {
    std::array<uint8_t, SparsePage::largest_size> encoded;
    SparsePage::expand(decompress_into(frame, encoded), filtered);
  } else {
    fail("a page has the unknown layout {}", payload[filter_at]);
  }
  undo_filter(filter, filtered, page);
}

}  // namespace lockstep::trace
