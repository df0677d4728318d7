#include "report/tiles.h"

#include <libdeflate.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "base/error.h"

namespace lockstep::report {
namespace {

constexpr uint64_t largest_tile_bytes = 1 << 20;
constexpr double identical = -1;
constexpr double not_finite = std::numeric_limits<double>::infinity();

struct Level {
  image::Layout layout;  ///< One slice.
  ByteView golden;
  ByteView actual;
};

/// How bad a pixel is, and the largest error among its channels that are finite on both sides.
struct PixelError {
  double rank = identical;
  double finite = 0;
};

PixelError error_at(const Level& level, uint64_t offset) {
  const image::Layout& layout = level.layout;
  const uint8_t* golden = &level.golden[offset];
  const uint8_t* actual = &level.actual[offset];
  PixelError error;
  if (std::memcmp(golden, actual, layout.pixel_bytes()) == 0) return error;
  for (uint32_t channel = 0; channel < layout.channels; ++channel) {
    if (channel_bits(layout.element, golden, channel) == channel_bits(layout.element, actual, channel))
      continue;
    const double size = std::abs(channel_value(layout.element, golden, channel) -
                                 channel_value(layout.element, actual, channel));
    if (std::isfinite(size)) error.finite = std::max(error.finite, size);
    error.rank = std::max(error.rank, std::isfinite(size) ? size : not_finite);
  }
  return error;
}

struct Worst {
  PixelError error;
  uint64_t x = 0;
  uint64_t row = 0;

  /// Of equals, the first in memory stays.
  void merge(const Worst& other) {
    const double finite = std::max(error.finite, other.error.finite);
    if (other.error.rank > error.rank ||
        (other.error.rank == error.rank && std::pair(other.row, other.x) < std::pair(row, x))) {
      *this = other;
    }
    error.finite = finite;
  }
};

struct Halved {
  image::Layout layout;
  Bytes golden;
  Bytes actual;
  Worst worst;  ///< In the level that it was made from.
};

Halved halve(const Level& from, ThreadPool& pool) {
  Halved half{.layout = {.element = from.layout.element,
                         .channels = from.layout.channels,
                         .width = ceil_div(from.layout.width, 2),
                         .height = ceil_div(from.layout.height, 2)}};
  half.golden.resize(half.layout.bytes());
  half.actual.resize(half.layout.bytes());
  const uint64_t pixel_bytes = from.layout.pixel_bytes();
  const uint64_t pitch = from.layout.pitch();
  std::vector<Worst> worst_of_row(half.layout.height);
  pool.for_each(half.layout.height, [&](size_t y) {
    Worst worst;
    uint64_t target = half.layout.offset(0, y);
    for (uint64_t x = 0; x < half.layout.width; ++x, target += pixel_bytes) {
      Worst block{.x = 2 * x, .row = 2 * y};
      for (uint64_t row = 2 * y; row < std::min(2 * y + 2, from.layout.height); ++row) {
        for (uint64_t column = 2 * x; column < std::min(2 * x + 2, from.layout.width); ++column)
          block.merge({error_at(from, row * pitch + column * pixel_bytes), column, row});
      }
      const uint64_t source = block.row * pitch + block.x * pixel_bytes;
      std::memcpy(&half.golden[target], &from.golden[source], pixel_bytes);
      std::memcpy(&half.actual[target], &from.actual[source], pixel_bytes);
      worst.merge(block);
    }
    worst_of_row[y] = worst;
  });
  for (const Worst& worst : worst_of_row) half.worst.merge(worst);
  return half;
}

std::string base64(ByteView bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text(ceil_div(bytes.size(), 3) * 4, '=');
  for (size_t from = 0, to = 0; from < bytes.size(); from += 3, to += 4) {
    const size_t count = std::min<size_t>(3, bytes.size() - from);
    uint32_t group = 0;
    for (size_t nth = 0; nth < count; ++nth) group |= uint32_t{bytes[from + nth]} << (16 - 8 * nth);
    for (size_t nth = 0; nth <= count; ++nth) text[to + nth] = digits[group >> (18 - 6 * nth) & 63];
  }
  return text;
}

Bytes deflated(ByteView bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  Bytes packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()));
  packed.resize(
      libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

Bytes byte_planes(const Level& level, uint64_t left, uint64_t top, uint64_t size) {
  const uint64_t width = std::min(size, level.layout.width - left);
  const uint64_t height = std::min(size, level.layout.height - top);
  const uint64_t stride = level.layout.pixel_bytes();
  const uint64_t side_bytes = width * height * stride;
  Bytes planes(2 * side_bytes);
  for (uint64_t y = 0; y < height; ++y) {
    const uint64_t start = level.layout.offset(left, top + y);
    for (uint64_t plane = 0; plane < stride; ++plane) {
      const uint8_t* golden = &level.golden[start + plane];
      const uint8_t* actual = &level.actual[start + plane];
      uint8_t* out = &planes[(plane * height + y) * width];
      for (uint64_t x = 0; x < width; ++x) {
        out[x] = golden[x * stride];
        out[side_bytes + x] = golden[x * stride] ^ actual[x * stride];
      }
    }
  }
  return planes;
}

void write_level(Folder& folder, const std::string& name, const Level& level, uint64_t size,
                 ThreadPool& pool) {
  const uint64_t columns = ceil_div(level.layout.width, size);
  pool.for_each(columns * ceil_div(level.layout.height, size), [&](size_t index) {
    const uint64_t column = index % columns;
    const uint64_t row = index / columns;
    const Bytes planes = byte_planes(level, column * size, row * size, size);
    const std::string tile = fmt::format("{}-{}-{}", name, column, row);
    folder.write("page/" + tile + ".js",
                 as_bytes(fmt::format("lockstepTile(\"{}\", \"{}\");\n", tile, base64(deflated(planes)))));
  });
}

void find_range(const Level& level, Pyramid& pyramid) {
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

Pyramid write_tiles(Folder& folder, const std::string& name, const image::Layout& layout, ByteView golden,
                    ByteView actual, ThreadPool& pool) {
  Pyramid pyramid{.tile_size = 256};
  uint32_t& size = pyramid.tile_size;
  while (size > 4 && layout.pixel_bytes() * size * size > largest_tile_bytes) size /= 2;

  Level level{layout, golden, actual};
  level.layout.height = layout.rows();
  level.layout.depth = 1;
  Halved kept;
  for (;;) {
    write_level(folder, fmt::format("{}-{}", name, pyramid.levels), level, size, pool);
    Halved half = halve(level, pool);
    if (pyramid.levels++ == 0) {
      pyramid.worst_x = half.worst.x;
      pyramid.worst_row = half.worst.row;
      pyramid.largest_error = half.worst.error.finite;
    }
    if (std::max(level.layout.width, level.layout.height) <= size) break;
    kept = std::move(half);
    level = {kept.layout, kept.golden, kept.actual};
  }
  find_range(level, pyramid);
  return pyramid;
}

}  // namespace lockstep::report
