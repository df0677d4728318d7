#include "trace/compression.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "base/error.h"

namespace lockstep::trace {
namespace {

constexpr int zstd_level = 1;

// A page's payload: its hash, the layout, the delta distance, then one zstd frame.
enum class Layout : uint8_t { plain, planes };
constexpr size_t layout_at = sizeof(Hash);
constexpr size_t distance_at = layout_at + 1;
constexpr size_t frame_at = distance_at + 1;

constexpr size_t plane_count = 4;
constexpr size_t plane_size = page_size / plane_count;
constexpr size_t longest_distance = 64;

using Page = std::array<uint8_t, page_size>;

struct Transform {
  Layout layout = Layout::plain;
  uint8_t distance = 0;  ///< Each byte is stored less the one this far before it; 0 for none.
};

size_t checked(size_t zstd_result) {
  if (ZSTD_isError(zstd_result) != 0) fail("zstd: {}", ZSTD_getErrorName(zstd_result));
  return zstd_result;
}

ZSTD_CCtx* compressor() {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  return context.get();
}

void decompress(ByteView frame, MutableByteView into) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (checked(ZSTD_decompressDCtx(context.get(), into.data(), into.size(), frame.data(), frame.size())) !=
      into.size()) {
    fail("compressed data has the wrong size");
  }
}

/// Appends one frame. Each of `blocks` equal parts is a block of its own, and so gets its own Huffman code.
void compress(ByteView input, size_t blocks, Bytes& out) {
  ZSTD_CCtx* context = compressor();
  checked(ZSTD_CCtx_reset(context, ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, zstd_level));
  checked(ZSTD_CCtx_setPledgedSrcSize(context, input.size()));
  const size_t start = out.size();
  out.resize(start + ZSTD_compressBound(input.size()) + 16 * blocks);
  ZSTD_outBuffer output{out.data(), out.size(), start};
  for (size_t block = 0; block < blocks; ++block) {
    ZSTD_inBuffer part{input.data() + block * (input.size() / blocks), input.size() / blocks, 0};
    const ZSTD_EndDirective end = block + 1 == blocks ? ZSTD_e_end : ZSTD_e_flush;
    if (checked(ZSTD_compressStream2(context, &output, &part, end)) != 0)
      fail("zstd: no room for its output");
  }
  out.resize(output.pos);
}

constexpr size_t sample_runs = 8;
constexpr size_t sample_run_size = 256;
using Histogram = std::array<uint16_t, 256>;

/// The bits that an ideal order-0 code needs for the bytes counted.
float entropy(const Histogram& histogram) {
  static const auto n_log_n = [] {
    std::array<float, sample_runs * sample_run_size + 1> table{};
    for (size_t n = 1; n < table.size(); ++n) table[n] = static_cast<float>(n * std::log2(n));
    return table;
  }();
  size_t total = 0;
  float sum = 0;
  for (const uint16_t count : histogram) {
    total += count;
    sum += n_log_n[count];
  }
  return n_log_n[total] - sum;
}

std::array<Histogram, plane_count> sample_planes(ByteView page, size_t distance) {
  std::array<Histogram, plane_count> planes{};
  for (size_t start = longest_distance; start < page_size; start += page_size / sample_runs) {
    for (size_t at = start; at < start + sample_run_size; ++at) {
      ++planes[at % plane_count][static_cast<uint8_t>(page[at] - (distance == 0 ? 0 : page[at - distance]))];
    }
  }
  return planes;
}

/// Judges from a sample of the page, so that it is compressed only once.
Transform choose_transform(ByteView page) {
  // Split four ways, even a random sample seems a little more orderly; planes must gain more than that.
  constexpr float margin = 0.92F;
  Transform best;
  float fewest_bits = 0;
  for (const uint8_t distance : {0, 2, 4, 8, 16, 32, 64}) {
    Histogram together{};
    float bits = 0;
    for (const Histogram& plane : sample_planes(page, distance)) {
      bits += entropy(plane);
      for (size_t value = 0; value < together.size(); ++value) together[value] += plane[value];
    }
    if (distance == 0) fewest_bits = margin * entropy(together);
    if (bits < fewest_bits) {
      fewest_bits = bits;
      best = {Layout::planes, distance};
    }
  }
  return best;
}

void split_planes(const uint8_t* __restrict page, size_t distance, uint8_t* __restrict planes) {
  Page deltas;
  if (distance != 0) {
    std::copy_n(page, distance, deltas.begin());
    for (size_t at = distance; at < page_size; ++at) deltas[at] = page[at] - page[at - distance];
  }
  const uint8_t* source = distance != 0 ? deltas.data() : page;
  for (size_t i = 0; i < plane_size; ++i) {
    for (size_t plane = 0; plane < plane_count; ++plane) {
      planes[plane * plane_size + i] = source[i * plane_count + plane];
    }
  }
}

void join_planes(const uint8_t* __restrict planes, size_t distance, uint8_t* __restrict page) {
  for (size_t i = 0; i < plane_size; ++i) {
    for (size_t plane = 0; plane < plane_count; ++plane) {
      page[i * plane_count + plane] = planes[plane * plane_size + i];
    }
  }
  if (distance == 0) return;
  for (size_t at = distance; at < page_size; ++at) page[at] += page[at - distance];
}

}  // namespace

Bytes compress_table(ByteView table) {
  Bytes payload;
  compress(table, 1, payload);
  return payload;
}

Bytes decompress_table(ByteView payload) {
  // Far above any real table, yet a small file cannot claim much memory.
  const uint64_t limit = std::min<uint64_t>((64 << 20) + 256 * payload.size(), INT32_MAX - 1);
  const uint64_t size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (size > limit) fail("a table of {} bytes states no size, or one over the limit", payload.size());
  Bytes table(size);
  decompress(payload, table);
  return table;
}

Bytes compress_page(const Hash& hash, ByteView page) {
  const Transform transform = choose_transform(page);
  Bytes payload(frame_at);
  store(payload.data(), hash);
  store(&payload[layout_at], transform.layout);
  payload[distance_at] = transform.distance;
  if (transform.layout == Layout::plain) {
    compress(page, 1, payload);
  } else {
    Page planes;
    split_planes(page.data(), transform.distance, planes.data());
    compress(planes, plane_count, payload);
  }
  return payload;
}

Hash stored_page_hash(ByteView payload) {
  if (payload.size() < frame_at) fail("a page's chunk is too short");
  return load<Hash>(payload.data());
}

void decompress_page(ByteView payload, MutableByteView page) {
  stored_page_hash(payload);
  const auto layout = load<Layout>(&payload[layout_at]);
  if (layout == Layout::plain) {
    decompress(payload.subspan(frame_at), page);
  } else if (layout == Layout::planes) {
    Page planes;
    decompress(payload.subspan(frame_at), planes);
    join_planes(planes.data(), payload[distance_at], page.data());
  } else {
    fail("a page has the unknown layout {}", payload[layout_at]);
  }
}

}  // namespace lockstep::trace
