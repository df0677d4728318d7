#pragma once

// What bytes mean: the type of their elements, and how those form pixels, rows and slices.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "image/texel_format.h"

namespace lockstep::image {

/// e4m3 and e5m2 are the OCP 8-bit floats; e4m3 has no infinity and one NaN of each sign.
/// unorm10 stands for 10:10:10:2, which packs exactly four channels into one word.
enum class Element : uint8_t {
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  unorm8,
  unorm16,
  unorm10,
  snorm8,
  snorm16,
  e4m3,
  e5m2,
  f16,
  bf16,
  f32,
  f64,
};
inline constexpr int element_count = static_cast<int>(Element::f64) + 1;

/// The enumerator's name.
std::string_view to_string(Element element);
std::optional<Element> parse_element(std::string_view name);
/// Every name, separated by commas, for messages.
std::string element_names();

ChannelKind kind_of(Element element);
/// For unorm10, 1: a quarter of its word.
uint32_t element_bytes(Element element);
inline bool is_floating(Element element) {
  return kind_of(element) == ChannelKind::floating;
}

/// Pixels of interleaved channels. A plain buffer is one row of one channel.
struct Layout {
  Element element = Element::u8;
  uint32_t channels = 1;
  uint64_t width = 0;
  uint64_t height = 1;
  uint64_t depth = 1;
  uint64_t row_pitch = 0;  ///< Bytes from one row to the next, across slices too; 0 for tightly packed.

  uint64_t pixel_bytes() const { return uint64_t{element_bytes(element)} * channels; }
  uint64_t row_bytes() const { return pixel_bytes() * width; }
  uint64_t pitch() const { return row_pitch != 0 ? row_pitch : row_bytes(); }
  uint64_t rows() const { return height * depth; }
  uint64_t pixels() const { return width * rows(); }
  uint64_t values() const { return pixels() * channels; }
  /// Up to the end of the last pixel: the last row needs no padding.
  uint64_t bytes() const { return pixels() == 0 ? 0 : (rows() - 1) * pitch() + row_bytes(); }
  uint64_t offset(uint64_t x, uint64_t y, uint64_t z = 0) const {
    return (z * height + y) * pitch() + x * pixel_bytes();
  }
  friend bool operator==(const Layout&, const Layout&) = default;
};

inline constexpr uint32_t most_channels = 65535;

/// Throws Error unless the channels suit the element, the pitch holds a row, and no size overflows.
void validate(const Layout& layout);

Layout layout_of(const TexelFormat& format, uint64_t width, uint64_t height = 1, uint64_t depth = 1);

/// Sets element and channels from a name as format_name() gives it, or "rgba8" (UNORM), or an element's name
/// (one channel). Throws Error.
Layout parse_format(std::string_view name, uint64_t width = 0, uint64_t height = 1);
/// As in "rgba16f", "rgb8unorm", "r32ui" and "rgb10a2unorm"; where there is no such name, "e4m3" or "f16x64".
std::string format_name(const Layout& layout);
/// As in "256x144 rgba16f".
std::string to_string(const Layout& layout);

/// The bits of one channel of the pixel at `pixel`, zero-extended.
uint64_t channel_bits(Element element, const uint8_t* pixel, uint32_t channel);
/// One channel as a number: UNORM in [0, 1], SNORM in [-1, 1]. Only those and integers over 2^53 are rounded.
double channel_value(Element element, const uint8_t* pixel, uint32_t channel);

/// channel_value() of `count` consecutive values from the start of a pixel.
void decode(Element element, const uint8_t* values, uint64_t count, float* out);
void decode(Element element, const uint8_t* values, uint64_t count, double* out);

}  // namespace lockstep::image
