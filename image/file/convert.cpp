#include "image/file/convert.h"

#include <array>
#include <cmath>

#include "image/float_format.h"

namespace lockstep::image {
namespace {

using Element::e4m3, Element::i16, Element::i32, Element::i64, Element::i8, Element::snorm8, Element::u16,
    Element::u64, Element::u8, Element::unorm10, Element::unorm16, Element::unorm8;

bool is_normalised(Element element) {
  return kind_of(element) == ChannelKind::unorm || kind_of(element) == ChannelKind::snorm;
}

bool is_signed(Element element) {
  return kind_of(element) == ChannelKind::signed_integer || kind_of(element) == ChannelKind::snorm;
}

int64_t sign_extend(uint64_t bits, uint32_t bytes) {
  const uint32_t spare = 64 - 8 * bytes;
  return static_cast<int64_t>(bits << spare) >> spare;
}

uint64_t all_ones(Element element) {
  return UINT64_MAX >> (64 - 8 * element_bytes(element));
}

struct Value {
  uint64_t bits = 0;
  bool exact = true;
};

Value to_integer(Element from, uint64_t bits, Element to) {
  const uint64_t highest = all_ones(to) >> (is_signed(to) ? 1 : 0);
  const int64_t number = is_signed(from) ? sign_extend(bits, element_bytes(from)) : 0;
  if (number >= 0) return {std::min(bits, highest), bits <= highest};
  const int64_t lowest = is_signed(to) ? -static_cast<int64_t>(highest) - 1 : 0;
  return {static_cast<uint64_t>(std::max(number, lowest)), number >= lowest};
}

Value to_unorm16(double value) {
  const double code = value > 0 ? std::nearbyint(std::min(value, 1.0) * 65535) : 0;
  return {static_cast<uint64_t>(code), code / 65535 == value};
}

/// Through a double, hardware would quieten a signalling NaN.
std::optional<uint64_t> carried_nan(Element from, uint64_t bits, const FloatFormat& to) {
  constexpr std::array<FloatFormat, 5> formats{{{4, 3}, {5, 2}, {5, 10}, {8, 7}, {8, 23}}};
  static_assert(static_cast<size_t>(Element::f64) - static_cast<size_t>(e4m3) == formats.size());
  if (from == Element::f64) return std::nullopt;
  return to.carry_nan(formats.at(static_cast<size_t>(from) - static_cast<size_t>(e4m3)), bits);
}

bool fits_double(Element from, uint64_t bits) {
  if (from != u64 && from != i64) return true;
  const uint64_t magnitude = from == i64 && bits >> 63 != 0 ? -bits : bits;
  return magnitude == 0 || std::countl_zero(magnitude) + std::countr_zero(magnitude) >= 64 - 53;
}

Value to_float(Element from, uint64_t bits, double value, Element to) {
  const FloatFormat& format = to == Element::f16 ? image::f16 : to == Element::f32 ? image::f32 : image::f64;
  if (std::isnan(value)) return {carried_nan(from, bits, format).value_or(format.canonical_nan())};
  const bool exact = fits_double(from, bits);
  if (to == Element::f64) return {std::bit_cast<uint64_t>(value), exact};
  if (to == Element::f16) return {to_half(value), exact && half_to_float(to_half(value)) == value};
  const auto rounded = static_cast<float>(value);
  return {std::bit_cast<uint32_t>(rounded), exact && rounded == value};
}

Value convert_value(Element from, const uint8_t* pixel, uint32_t channel, Element to) {
  const uint64_t bits = channel_bits(from, pixel, channel);
  if (is_floating(to)) return to_float(from, bits, channel_value(from, pixel, channel), to);
  if (to != unorm16) return to_integer(from, bits, to);
  return from == unorm8 ? Value{bits * 257} : to_unorm16(channel_value(from, pixel, channel));
}

/// Returns how many values are inexact.
uint64_t convert_row(const Layout& layout, const uint8_t* row, Element to, uint8_t* out) {
  const Element from = layout.element;
  const uint64_t count = layout.width * layout.channels;
  if (from == to || (from != unorm10 && code_element(from) == to)) {
    std::memcpy(out, row, layout.row_bytes());
    return 0;
  }
  if (from == Element::f16 && to == Element::f32) {  // Common enough to deserve its own loop.
    for (uint64_t i = 0; i < count; ++i) store(out + 4 * i, half_to_float(load<uint16_t>(row + 2 * i)));
    return 0;
  }
  const uint32_t size = element_bytes(to);
  const uint64_t pixel_bytes = layout.pixel_bytes();
  uint64_t inexact = 0;
  for (uint64_t x = 0; x < layout.width; ++x) {
    for (uint32_t channel = 0; channel < layout.channels; ++channel, out += size) {
      const Value value = convert_value(from, row + x * pixel_bytes, channel, to);
      std::memcpy(out, &value.bits, size);
      inexact += value.exact ? 0 : 1;
    }
  }
  return inexact;
}

Element common_integer(Element first, Element second) {
  if (is_signed(first) == is_signed(second)) return std::max(first, second);
  const auto signed_bytes = [](Element element) {
    return element_bytes(element) * (is_signed(element) ? 1 : 2);
  };
  const uint32_t bytes = std::max(signed_bytes(first), signed_bytes(second));
  return bytes == 2 ? i16 : bytes == 4 ? i32 : i64;
}

Element narrowest_float(Element element) {
  if (element == Element::f32) return element;
  if (element == Element::f16 || element_bytes(element) == 1) return Element::f16;
  return element_bytes(element) == 2 ? Element::f32 : Element::f64;
}

}  // namespace

Converted convert(const Layout& layout, ByteView pixels, Element to) {
  Converted result{.layout = layout};
  result.layout.element = to;
  result.layout.row_pitch = 0;
  result.pixels = LargeBuffer(result.layout.bytes());
  if (layout.pixels() == 0) return result;
  for (uint64_t row = 0; row < layout.rows(); ++row) {
    result.inexact += convert_row(layout, pixels.data() + row * layout.pitch(), to,
                                  result.pixels.data() + row * result.layout.pitch());
  }
  return result;
}

Element code_element(Element element) {
  if (!is_normalised(element)) return element;
  if (is_signed(element)) return element == snorm8 ? i8 : i16;
  return element == unorm8 ? u8 : u16;
}

std::optional<Element> common_element(Element first, Element second) {
  if (first == second) return first;
  if (first == unorm10 || second == unorm10) return std::nullopt;
  // The first is the golden, whose units a limit is written in.
  if (code_element(first) == second || code_element(second) == first) return first;
  if (kind_of(first) == ChannelKind::unorm && kind_of(second) == ChannelKind::unorm) return unorm16;
  if (is_normalised(first) || is_normalised(second)) return std::nullopt;
  if (!is_floating(first) && !is_floating(second)) return common_integer(first, second);
  return std::max(narrowest_float(first), narrowest_float(second));
}

}  // namespace lockstep::image
