#include "engine/cpu/textures/texel_filter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "image/float_format.h"

namespace lockstep::engine::cpu {
namespace {

using image::ChannelKind;
using image::Channels;
using image::FloatFormat;

/// One channel of each texel of each quad.
using Taps = std::array<Channels, 4>;

/// Bits kept below a float's last place when taps are aligned.
constexpr int guard_bits = 4;

/// Takes a UNORM value to 16 bits by repeating it.
uint32_t widen(uint32_t value, uint32_t bits) {
  if (bits == 8) return value * 0x101;
  value <<= 16 - bits;
  for (uint32_t filled = bits; filled < 16; filled *= 2) value |= value >> filled;
  return value;
}

/// The linear value of an sRGB code is significand × 2^(exponent − 7).
struct Linear {
  int32_t significand = 0;
  int exponent = 0;
};

/// Each run of eight codes shares the exponent of its largest.
const std::array<Linear, 256>& srgb_table() {
  static const auto table = [] {
    const auto exact = [](uint32_t code) {
      const double value = code / 255.0;
      return value <= 0.04045 ? value / 12.92 : code == 255 ? 1 : std::pow((value + 0.055) / 1.055, 2.4);
    };
    std::array<Linear, 256> entries;
    for (uint32_t code = 0; code < entries.size(); ++code) {
      const int exponent = std::max(std::ilogb(exact(code | 7)), -7);
      entries[code] = {static_cast<int32_t>(std::lround(std::ldexp(exact(code), 7 - exponent))), exponent};
    }
    return entries;
  }();
  return table;
}

uint32_t encode_srgb(float value) {
  if (!(value > 0)) return 0;
  const double linear = std::min(value, 1.0F);
  return std::lround(255 *
                     (linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055));
}

Channels border_texel(const Texture& texture, const image::TexelFormat& format) {
  const std::array<float, 4> colour = texture.sampler ? texture.sampler->border : std::array<float, 4>{};
  auto channels = std::bit_cast<Channels>(colour);
  // A texture of integers takes the low bits of the colour's words.
  for (uint32_t i = 0; i < format.channels && !holds_integers(format); ++i) {
    channels[i] = i < texture.srgb_channels
                      ? encode_srgb(colour[i])
                      : encode_channel(format.kind, format.channel_bits(i), channels[i]);
  }
  std::array<uint8_t, sizeof channels> texel{};
  pack_texel(format, channels, texel.data());
  return unpack_texel(format, texel.data());
}

/// The format in which texels and the border colour are filtered.
image::TexelFormat working_format(image::TexelFormat format) {
  if (format.kind == ChannelKind::unorm && format.bits == 10) format.bits = 16;
  return format;
}

Channels read_tap(const Texture& texture, const uint8_t* texel) {
  if (texel == nullptr) return border_texel(texture, working_format(texture.format));
  Channels channels = unpack_texel(texture.format, texel);
  if (texture.format.bits == 10) {
    for (uint32_t i = 0; i < channels.size(); ++i)
      channels[i] = widen(channels[i], texture.format.channel_bits(i));
  }
  return channels;
}

/// Adds up the sums of quads: those of each level, and then the levels.
class QuadSum {
 public:
  /// `sum` is in units of 2^top.
  void add(const Quad& quad, int64_t sum, int top) {
    const int grid = ((top + 3) & ~3) - 3;
    if (!quad.second_slice) earlier_ = earlier_ + std::exchange(level_, {});
    level_ = level_ + Fixed{sum * (1 << (top - grid)), grid};
  }

  /// `scale` is the exponent of the unit where top is 0. Ties round away from zero.
  template <const FloatFormat& format>
  uint32_t round(int scale, bool negative_zero) const {
    const auto [total, grid] = earlier_ + level_;
    return format.round(total < 0 || negative_zero, std::abs(total), grid + scale,
                        image::Rounding::nearest_away);
  }

 private:
  /// Exponents come in steps of four, and an addition rounds down to the larger.
  struct Fixed {
    int64_t value = 0;
    int grid = -2 * image::f32.bias();

    Fixed operator+(const Fixed& other) const {
      const int larger = std::max(grid, other.grid);
      return {(value >> std::min(larger - grid, 63)) + (other.value >> std::min(larger - other.grid, 63)),
              larger};
    }
  };

  Fixed earlier_;
  Fixed level_;
};

/// In each quad, the taps that have weight are aligned to the largest exponent among them.
template <const FloatFormat& format>
uint32_t blend_floats(const Taps& all_taps, std::span<const Quad> quads) {
  QuadSum total;
  bool all_negative = true;
  uint64_t special = 0;
  for (size_t q = 0; q < quads.size(); ++q) {
    const Quad& quad = quads[q];
    Channels taps = all_taps[q];
    int top = -format.bias();
    for (size_t i = 0; i < taps.size(); ++i) {
      if (!quad.read[i]) continue;
      if (format.fraction_bits > image::f16.fraction_bits) taps[i] = format.flush(taps[i]);
      if (quad.weights[i] != 0) top = std::max(top, format.exponent(taps[i]));
      all_negative = all_negative && format.is_negative(taps[i]);
      if (format.is_finite(taps[i])) continue;
      special =
          format.is_nan(taps[i]) || (special != 0 && special != taps[i]) ? format.canonical_nan() : taps[i];
    }
    int64_t sum = 0;
    for (size_t i = 0; i < taps.size(); ++i) {
      const int shift = std::clamp(top - format.exponent(taps[i]), 0, 63);
      const auto aligned = static_cast<int64_t>(format.significand(taps[i]) << guard_bits >> shift);
      sum += (format.is_negative(taps[i]) ? -aligned : aligned) * quad.weights[i];
    }
    total.add(quad, sum, top);
  }
  return special != 0 ? special
                      : total.round<format>(-format.fraction_bits - guard_bits - weight_bits, all_negative);
}

/// As floats of eight bits with none to guard them, giving a half.
uint32_t blend_srgb(const Taps& taps, std::span<const Quad> quads) {
  const auto& table = srgb_table();
  QuadSum total;
  for (size_t q = 0; q < quads.size(); ++q) {
    int top = table[0].exponent;
    for (size_t i = 0; i < 4; ++i)
      top = quads[q].weights[i] != 0 ? std::max(top, table[taps[q][i]].exponent) : top;
    int64_t sum = 0;
    for (size_t i = 0; i < 4; ++i) {
      const Linear& tap = table[taps[q][i]];
      sum += int64_t{tap.significand >> std::max(top - tap.exponent, 0)} * quads[q].weights[i];
    }
    total.add(quads[q], sum, top);
  }
  return decode_channel(ChannelKind::floating, 16, total.round<image::f16>(-7 - weight_bits, false));
}

/// The result has 16 bits, whatever the texels have.
uint32_t blend_normalized(ChannelKind kind, uint32_t bits, const Taps& taps, std::span<const Quad> quads) {
  int32_t sum = 0;
  for (size_t q = 0; q < quads.size(); ++q) {
    for (size_t i = 0; i < 4; ++i)
      sum += static_cast<int32_t>(kind == ChannelKind::unorm ? widen(taps[q][i], bits) : taps[q][i]) *
             quads[q].weights[i];
  }
  if (kind == ChannelKind::snorm && bits == 8) {
    // The hardware's approximation of sum * 128 / 127.
    return decode_channel(kind, 16, sum + ((sum + (sum >> 12) * 16 + 64) >> 7));
  }
  return decode_channel(kind, 16, (sum + full_weight / 2) >> weight_bits);
}

uint32_t blend(ChannelKind kind, uint32_t bits, const Taps& taps, std::span<const Quad> quads) {
  if (kind != ChannelKind::floating) return blend_normalized(kind, bits, taps, quads);
  if (bits == 32) return image::f32.flush(blend_floats<image::f32>(taps, quads));
  return std::bit_cast<uint32_t>(image::half_to_float(blend_floats<image::f16>(taps, quads)));
}

}  // namespace

bool holds_integers(const image::TexelFormat& format) {
  return format.kind == ChannelKind::unsigned_integer || format.kind == ChannelKind::signed_integer;
}

Channels convert_texel(const Texture& texture, const uint8_t* texel) {
  const image::TexelFormat& format = texture.format;
  Channels channels = texel != nullptr ? unpack_texel(format, texel) : border_texel(texture, format);
  for (uint32_t i = 0; i < texture.srgb_channels; ++i) {
    const Linear& linear = srgb_table()[channels[i]];
    channels[i] =
        std::bit_cast<uint32_t>(std::ldexp(static_cast<float>(linear.significand), linear.exponent - 7));
  }
  for (uint32_t i = texture.srgb_channels; i < format.channels; ++i)
    channels[i] = decode_channel(format.kind, format.channel_bits(i), channels[i]);
  return channels;
}

Channels filter_texels(const Texture& texture, std::span<const Quad> quads) {
  std::array<Taps, 4> channels;
  for (size_t q = 0; q < quads.size(); ++q) {
    for (size_t i = 0; i < 4; ++i) {
      const Channels texel = quads[q].read[i] ? read_tap(texture, quads[q].texels[i]) : Channels{};
      for (size_t channel = 0; channel < texel.size(); ++channel) channels[channel][q][i] = texel[channel];
    }
  }
  const image::TexelFormat format = working_format(texture.format);
  Channels result{};
  for (uint32_t i = 0; i < format.channels; ++i) {
    result[i] = i < texture.srgb_channels ? blend_srgb(channels[i], quads)
                                          : blend(format.kind, format.channel_bits(i), channels[i], quads);
  }
  return result;
}

}  // namespace lockstep::engine::cpu
