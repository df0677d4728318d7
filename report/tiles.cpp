#include "report/tiles.h"

#include <libdeflate.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "compare/chunks.h"
#include "compare/policy/rule_match.h"

namespace lockstep::report {
namespace {

constexpr uint64_t largest_tile_bytes = 1 << 20;
/// The coarsest level fits a pane of this many pixels without losing a sample.
constexpr uint64_t smallest_pane = 64;
constexpr size_t most_worst = 32;
constexpr size_t most_non_finite = 256;
/// So many pixels are looked at together for any difference at all.
constexpr uint64_t run_pixels = 64;

constexpr double identical = -1;
constexpr double not_finite = std::numeric_limits<double>::infinity();

double error_of(image::Element element, const uint8_t* golden, const uint8_t* actual, uint32_t channel) {
  if (channel_bits(element, golden, channel) == channel_bits(element, actual, channel)) return identical;
  const double size =
      std::abs(channel_value(element, golden, channel) - channel_value(element, actual, channel));
  return std::isfinite(size) ? size : not_finite;
}

void copy_channel(image::Element element, uint32_t bytes, const uint8_t* from, uint8_t* to,
                  uint32_t channel) {
  if (element == image::Element::unorm10) {
    const uint32_t bits = 1023U << 10 * channel;
    return store(to, (load<uint32_t>(to) & ~bits) | (load<uint32_t>(from) & bits));
  }
  std::memcpy(to + channel * bytes, from + channel * bytes, bytes);
}

/// Copies `count` items of `size` bytes, which lie `stride` apart, to lie end to end.
template <class Size, class Stride>
void gather(const uint8_t* from, uint64_t count, Size size, Stride stride, uint8_t* __restrict to) {
  for (uint64_t nth = 0; nth < count; ++nth) std::memcpy(to + nth * size, from + nth * stride, size);
}

template <uint64_t Size>
using Constant = std::integral_constant<uint64_t, Size>;

/// Calls `body(size)`. The usual sizes of a pixel come as constants, so that its loops are vectorised.
template <class Body>
void with_constant(uint64_t size, const Body& body) {
  switch (size) {
    case 2: return body(Constant<2>());
    case 4: return body(Constant<4>());
    case 8: return body(Constant<8>());
    default: return body(size);
  }
}

bool run_differs(const Picture& picture, uint64_t x, uint64_t row) {
  const uint64_t at = picture.layout.offset(x, row);
  const uint64_t size = std::min(run_pixels, picture.layout.width - x) * picture.layout.pixel_bytes();
  return std::memcmp(&picture.golden[at], &picture.actual[at], size) != 0;
}

bool is_masked(const Picture& picture, uint64_t x, uint64_t row) {
  return !picture.masks.empty() && compare::is_masked(picture.masks, x, row % picture.layout.height);
}

uint64_t rows_at_once(const image::Layout& layout) {
  return ceil_div(compare::chunk_bytes, layout.row_bytes());
}

/// Of equals, the first in memory stays.
void keep_worst(std::vector<BadPixel>& pixels, size_t most) {
  std::ranges::sort(pixels, {},
                    [](const BadPixel& pixel) { return std::tuple(-pixel.error, pixel.row, pixel.x); });
  pixels.resize(std::min(pixels.size(), most));
}

/// Call it in order of pixels.
void note_pixel(const Picture& picture, uint64_t x, uint64_t row, Pyramid& found) {
  const image::Layout& layout = picture.layout;
  const uint64_t at = layout.offset(x, row);
  const bool masked = is_masked(picture, x, row);
  double worst = identical;
  for (uint32_t channel = 0; channel < layout.channels; ++channel) {
    const double error = error_of(layout.element, &picture.golden[at], &picture.actual[at], channel);
    const bool counts =
        !masked && (picture.channels.empty() || std::ranges::binary_search(picture.channels, channel));
    if (counts || error == not_finite) worst = std::max(worst, error);
    if (counts && error != not_finite) found.largest_error = std::max(found.largest_error, error);
  }
  if (worst == not_finite) {
    if (found.non_finite_count++ < most_non_finite) found.non_finite.push_back({x, row, worst});
  } else if (worst > (found.worst.size() < most_worst ? identical : found.worst.back().error)) {
    found.worst.push_back({x, row, worst});
    keep_worst(found.worst, most_worst);
  }
}

Pyramid find_bad_pixels(const Picture& picture, ThreadPool& pool) {
  const image::Layout& layout = picture.layout;
  Pyramid all;
  std::mutex mutex;
  compare::for_each_chunk(&pool, layout.rows(), rows_at_once(layout), [&](uint64_t first, uint64_t end) {
    Pyramid found;
    for (uint64_t row = first; row < end; ++row) {
      for (uint64_t run = 0; run < layout.width; run += run_pixels) {
        if (!run_differs(picture, run, row)) continue;
        for (uint64_t x = run; x < std::min(run + run_pixels, layout.width); ++x)
          note_pixel(picture, x, row, found);
      }
    }
    const std::lock_guard lock(mutex);
    all.worst.insert(all.worst.end(), found.worst.begin(), found.worst.end());
    all.non_finite.insert(all.non_finite.end(), found.non_finite.begin(), found.non_finite.end());
    keep_worst(all.worst, most_worst);
    keep_worst(all.non_finite, most_non_finite);
    all.non_finite_count += found.non_finite_count;
    all.largest_error = std::max(all.largest_error, found.largest_error);
  });
  return all;
}

/// Improves on a sample that has the golden of pixel (x, row) on both sides.
void take_worst_of_four(const Picture& from, uint64_t x, uint64_t row, uint8_t* golden, uint8_t* actual) {
  const image::Layout& layout = from.layout;
  const uint32_t bytes = element_bytes(layout.element);
  std::array<std::pair<uint64_t, bool>, 4> differing;  // Offsets, and whether they are masked.
  size_t count = 0;
  for (uint64_t y = row; y < std::min(row + 2, layout.rows()); ++y) {
    for (uint64_t column = x; column < std::min(x + 2, layout.width); ++column) {
      const uint64_t at = layout.offset(column, y);
      if (std::memcmp(&from.golden[at], &from.actual[at], bytes * layout.channels) != 0)
        differing.at(count++) = {at, is_masked(from, column, y)};
    }
  }
  for (uint32_t channel = 0; count != 0 && channel < layout.channels; ++channel) {
    double worst = identical;
    for (const auto& [at, masked] : std::span(differing).first(count)) {
      const double error = error_of(layout.element, &from.golden[at], &from.actual[at], channel);
      if (error <= worst || (masked && error != not_finite)) continue;
      worst = error;
      copy_channel(layout.element, bytes, &from.golden[at], golden, channel);
      copy_channel(layout.element, bytes, &from.actual[at], actual, channel);
    }
  }
}

/// Its pixels are in `memory`.
Picture halve(const Picture& from, Scratch& memory, ThreadPool& pool) {
  const image::Layout half{.element = from.layout.element,
                           .channels = from.layout.channels,
                           .width = ceil_div(from.layout.width, 2),
                           .height = ceil_div(from.layout.rows(), 2)};
  const MutableByteView both = memory.take(2 * half.bytes());
  const MutableByteView golden = both.first(half.bytes());
  const MutableByteView actual = both.last(half.bytes());
  const uint64_t pixel_bytes = half.pixel_bytes();
  compare::for_each_chunk(&pool, half.height, rows_at_once(from.layout), [&](uint64_t first, uint64_t end) {
    for (uint64_t y = first; y < end; ++y) {
      const uint8_t* source = &from.golden[from.layout.offset(0, 2 * y)];
      const uint64_t start = half.offset(0, y);
      with_constant(pixel_bytes,
                    [&](auto size) { gather(source, half.width, size, 2 * size, &golden[start]); });
      std::copy_n(&golden[start], half.row_bytes(), &actual[start]);
      for (uint64_t run = 0; run < from.layout.width; run += run_pixels) {
        if (!run_differs(from, run, 2 * y) &&
            !run_differs(from, run, std::min(2 * y + 1, from.layout.rows() - 1)))
          continue;
        for (uint64_t x = run; x < std::min(run + run_pixels, from.layout.width); x += 2) {
          const uint64_t at = start + x / 2 * pixel_bytes;
          take_worst_of_four(from, x, 2 * y, &golden[at], &actual[at]);
        }
      }
    }
  });
  return {half, golden, actual};
}

std::string base64(ByteView bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text(ceil_div(bytes.size(), 3) * 4, '=');
  char* out = text.data();
  for (size_t from = 0; from < bytes.size(); from += 3, out += 4) {
    const size_t left = bytes.size() - from;
    const uint32_t group =
        bytes[from] << 16 | (left > 1 ? bytes[from + 1] << 8 : 0) | (left > 2 ? bytes[from + 2] : 0);
    out[0] = digits[group >> 18];
    out[1] = digits[group >> 12 & 63];
    if (left > 1) out[2] = digits[group >> 6 & 63];
    if (left > 2) out[3] = digits[group & 63];
  }
  return text;
}

Bytes deflated(ByteView bytes) {
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  Bytes packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()));
  packed.resize(
      libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

struct Tile {
  size_t level = 0;
  uint64_t column = 0;
  uint64_t row = 0;
};

/// They last until the thread's next call.
ByteView byte_planes(const Picture& level, uint64_t left, uint64_t top, uint64_t size) {
  const uint64_t width = std::min(size, level.layout.width - left);
  const uint64_t height = std::min(size, level.layout.rows() - top);
  const uint64_t stride = level.layout.pixel_bytes();
  const uint64_t side_bytes = width * height * stride;
  thread_local Bytes planes;
  planes.assign(2 * side_bytes, 0);
  bool any_differs = false;
  for (uint64_t y = 0; y < height; ++y) {
    const uint64_t start = level.layout.offset(left, top + y);
    const bool differs = std::memcmp(&level.golden[start], &level.actual[start], width * stride) != 0;
    any_differs |= differs;
    for (uint64_t plane = 0; plane < stride; ++plane) {
      uint8_t* golden = &planes[(plane * height + y) * width];
      uint8_t* changes = golden + side_bytes;
      with_constant(stride, [&](auto apart) {
        gather(&level.golden[start + plane], width, Constant<1>(), apart, golden);
        if (differs) gather(&level.actual[start + plane], width, Constant<1>(), apart, changes);
      });
      if (differs) std::transform(golden, golden + width, changes, changes, std::bit_xor());
    }
  }
  return ByteView(planes).first(any_differs ? 2 * side_bytes : side_bytes);
}

void find_range(const Picture& level, Pyramid& pyramid) {
  const image::Layout& layout = level.layout;
  for (uint64_t pixel = 0; pixel < layout.pixels(); ++pixel) {
    const uint8_t* golden = &level.golden[layout.offset(pixel % layout.width, pixel / layout.width)];
    for (uint32_t channel = 0; channel < (layout.channels == 4 ? 3 : layout.channels); ++channel) {
      const double value = channel_value(layout.element, golden, channel);
      if (!std::isfinite(value)) continue;
      pyramid.lowest = std::min(pyramid.lowest, value);
      pyramid.highest = std::max(pyramid.highest, value);
    }
  }
}

}  // namespace

Pyramid write_tiles(Folder& folder, const std::string& name, const Picture& picture,
                    std::vector<Scratch>& memory, ThreadPool& pool) {
  Pyramid pyramid = find_bad_pixels(picture, pool);
  uint32_t size = 256;
  while (size > 4 && picture.layout.pixel_bytes() * size * size > largest_tile_bytes) size /= 2;

  const auto side_of = [](const Picture& level) { return std::max(level.layout.width, level.layout.rows()); };
  std::vector<Picture> levels{picture};
  for (size_t nth = 0; side_of(levels.back()) > std::min<uint64_t>(size, smallest_pane); ++nth) {
    if (nth == memory.size()) memory.emplace_back();
    levels.push_back(halve(levels.back(), memory[nth], pool));
  }
  pyramid.tile_size = size;
  pyramid.levels = levels.size();
  find_range(*std::ranges::find_if(levels, [&](const Picture& level) { return side_of(level) <= size; }),
             pyramid);

  std::vector<Tile> tiles;
  for (size_t level = 0; level < levels.size(); ++level) {
    const image::Layout& layout = levels[level].layout;
    for (uint64_t row = 0; row * size < layout.rows(); ++row) {
      for (uint64_t column = 0; column * size < layout.width; ++column) tiles.push_back({level, column, row});
    }
  }
  pool.for_each(tiles.size(), [&](size_t nth) {
    const auto [level, column, row] = tiles[nth];
    const ByteView planes = byte_planes(levels[level], column * size, row * size, size);
    const std::string tile = fmt::format("{}-{}-{}-{}", name, level, column, row);
    folder.write("page/" + tile + ".js",
                 as_bytes(fmt::format("lockstepTile(\"{}\", \"{}\");\n", tile, base64(deflated(planes)))));
  });
  return pyramid;
}

}  // namespace lockstep::report
