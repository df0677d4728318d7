#include "engine/cpu/sampler.h"

#include <cmath>

#include "image/float_format.h"

namespace lockstep::engine::cpu {
namespace {

using image::ChannelKind;
using image::Channels;
using trace::AddressMode;
using trace::Sampler;

constexpr int weight_bits = 8;
constexpr int64_t full_weight = 1 << weight_bits;
constexpr int64_t outside = -1;

/// What a surface handle is read with.
constexpr Sampler default_sampler{{AddressMode::clamp, AddressMode::clamp, AddressMode::clamp}};

/// Two neighbours along one axis, and the weight of the second.
struct Taps {
  std::array<int64_t, 2> at{};
  int64_t weight = 0;
};

/// The four taps of a linear filter. One that is not read has no weight, but one that is may have none too.
struct Footprint {
  std::array<int64_t, 4> weights{};
  std::array<bool, 4> read{};
};

int64_t apply_mode(int64_t at, int64_t size, AddressMode mode) {
  if (at >= 0 && at < size) return at;
  const auto modulo = [at](int64_t period) { return (at % period + period) % period; };
  switch (mode) {
    case AddressMode::wrap: return modulo(size);
    case AddressMode::mirror: return std::min(modulo(2 * size), 2 * size - 1 - modulo(2 * size));
    case AddressMode::clamp: return at < 0 ? 0 : size - 1;
    default: return outside;
  }
}

Taps locate(const Texture& texture, const Sampler& sampler, size_t axis, float coordinate) {
  const int64_t size = axis == 0 ? texture.width : texture.height;
  const bool normalized = (sampler.flags & Sampler::normalized_coordinates) != 0;
  AddressMode mode = sampler.address[axis];
  if (!normalized && mode != AddressMode::border) mode = AddressMode::clamp;

  // The limit is even, as all larger floats are, so it wraps and mirrors as they would.
  const double limit = 0x1p24;
  const double given = std::isnormal(coordinate) || std::isinf(coordinate) ? coordinate : 0;
  double position = std::clamp(given, -limit, limit);
  if (normalized) {
    const double steps = std::max(texture.width, texture.height) > 8192 ? 0x1p22 : 0x1p21;
    position = std::floor(position * steps) / steps * static_cast<double>(size);
  }
  if (sampler.filter == trace::Filter::point) {
    return {{apply_mode(static_cast<int64_t>(std::floor(position)), size, mode)}};
  }
  if (mode == AddressMode::clamp) position = std::clamp(position, 0.5, static_cast<double>(size) - 0.5);
  const auto fixed = static_cast<int64_t>(std::floor(position * full_weight + 0.5)) - full_weight / 2;
  const int64_t first = fixed >> weight_bits;
  return {{apply_mode(first, size, mode), apply_mode(first + 1, size, mode)}, fixed & (full_weight - 1)};
}

/// Takes a UNORM value to 16 bits by repeating it.
uint32_t widen(uint32_t value, uint32_t bits) {
  value <<= 16 - bits;
  for (uint32_t filled = bits; filled < 16; filled *= 2) value |= value >> filled;
  return value;
}

/// The format in which texels and the border colour are filtered.
image::TexelFormat working_format(image::TexelFormat format) {
  if (format.kind == ChannelKind::unorm && format.bits == 10) format.bits = 16;
  return format;
}

bool holds_integers(const image::TexelFormat& format) {
  return format.kind == ChannelKind::unsigned_integer || format.kind == ChannelKind::signed_integer;
}

Channels border_texel(const Sampler& sampler, const image::TexelFormat& format) {
  auto channels = std::bit_cast<Channels>(sampler.border);
  // A texture of integers takes the low bits of the colour's words.
  for (uint32_t i = 0; i < format.channels && !holds_integers(format); ++i) {
    channels[i] = encode_channel(format.kind, format.channel_bits(i), channels[i]);
  }
  std::array<uint8_t, sizeof channels> texel{};
  pack_texel(format, channels, texel.data());
  return unpack_texel(format, texel.data());
}

Channels read_texel(const Texture& texture, int64_t x, int64_t y) {
  return unpack_texel(texture.format,
                      texture.storage->data() + texture.row_offset(y) + x * texture.format.bytes());
}

/// A texel or the border, in the working format.
Channels read_tap(const Texture& texture, int64_t x, int64_t y) {
  if (x == outside || y == outside) return border_texel(*texture.sampler, working_format(texture.format));
  Channels channels = read_texel(texture, x, y);
  if (working_format(texture.format) != texture.format) {
    for (uint32_t i = 0; i < channels.size(); ++i)
      channels[i] = widen(channels[i], texture.format.channel_bits(i));
  }
  return channels;
}

Channels decode_texel(const image::TexelFormat& format, Channels channels) {
  for (uint32_t i = 0; i < format.channels; ++i) {
    channels[i] = decode_channel(format.kind, format.channel_bits(i), channels[i]);
  }
  return channels;
}

/// The taps that have weight are aligned to the largest exponent among them, keeping four more bits.
/// Their exact weighted sum is rounded to the texels' own format, with ties away from zero.
template <const image::FloatFormat& format>
uint32_t blend_floats(Channels taps, const Footprint& footprint) {
  constexpr int guard_bits = 4;
  int top = -format.bias();
  bool all_negative = true;
  uint64_t special = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    if (!footprint.read[i]) continue;
    if (format.fraction_bits > image::f16.fraction_bits) taps[i] = format.flush(taps[i]);
    if (footprint.weights[i] != 0) top = std::max(top, format.exponent(taps[i]));
    all_negative = all_negative && format.is_negative(taps[i]);
    if (format.is_finite(taps[i])) continue;
    special =
        format.is_nan(taps[i]) || (special != 0 && special != taps[i]) ? format.canonical_nan() : taps[i];
  }
  if (special != 0) return special;

  int64_t sum = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    const int shift = std::clamp(top - format.exponent(taps[i]), 0, 63);
    const auto aligned = static_cast<int64_t>(format.significand(taps[i]) << guard_bits >> shift);
    sum += (format.is_negative(taps[i]) ? -aligned : aligned) * footprint.weights[i];
  }
  return format.round(sum < 0 || all_negative, std::abs(sum),
                      top - format.fraction_bits - guard_bits - weight_bits, image::Rounding::nearest_away);
}

/// The result has 16 bits, whatever the texels have.
uint32_t blend_normalized(ChannelKind kind, uint32_t bits, const Channels& taps, const Footprint& footprint) {
  int64_t sum = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    const int64_t tap = static_cast<int32_t>(taps[i]);
    sum += (kind == ChannelKind::unorm ? widen(taps[i], bits) : tap) * footprint.weights[i];
  }
  if (kind == ChannelKind::snorm && bits == 8) {
    // The hardware's approximation of sum * 128 / 127.
    return decode_channel(kind, 16, sum + ((sum + (sum >> 12) * 16 + 64) >> 7));
  }
  return decode_channel(kind, 16, (sum + full_weight / 2) >> weight_bits);
}

uint32_t blend(ChannelKind kind, uint32_t bits, const Channels& taps, const Footprint& footprint) {
  if (kind != ChannelKind::floating) return blend_normalized(kind, bits, taps, footprint);
  if (bits == 32) return image::f32.flush(blend_floats<image::f32>(taps, footprint));
  return decode_channel(kind, bits, blend_floats<image::f16>(taps, footprint));
}

}  // namespace

const char* unsupported_feature(const Texture& texture) {
  if (!texture.sampler) return nullptr;
  const Sampler& sampler = *texture.sampler;
  if ((sampler.flags & Sampler::srgb) != 0) return "sRGB conversion";
  if (sampler.max_anisotropy > 1) return "anisotropic filtering";
  if (holds_integers(texture.format) && sampler.filter != trace::Filter::point)
    return "linear filtering of integers";
  return nullptr;
}

Channels fetch(const Texture& texture, int32_t x, int32_t y) {
  if (x < 0 || x >= texture.width || y < 0 || y >= texture.height) return {};
  return decode_texel(texture.format, read_texel(texture, x, y));
}

Channels sample(const Texture& texture, float x, float y) {
  const Sampler& sampler = texture.sampler ? *texture.sampler : default_sampler;
  const Taps across = locate(texture, sampler, 0, x);
  const Taps down = locate(texture, sampler, 1, y);
  if (sampler.filter == trace::Filter::point) {
    const bool on_border = across.at[0] == outside || down.at[0] == outside;
    return decode_texel(texture.format, on_border ? border_texel(sampler, texture.format)
                                                  : read_texel(texture, across.at[0], down.at[0]));
  }

  // Only the last weight is a product. The others make each row and column add up.
  const int64_t last = (across.weight * down.weight + full_weight / 2) >> weight_bits;
  const Footprint footprint{
      {full_weight - across.weight - down.weight + last, across.weight - last, down.weight - last, last},
      {true, across.weight != 0, down.weight != 0, across.weight != 0 && down.weight != 0}};
  std::array<Channels, 4> texels{};
  for (size_t i = 0; i < texels.size(); ++i) {
    if (footprint.read[i]) texels[i] = read_tap(texture, across.at[i % 2], down.at[i / 2]);
  }
  const image::TexelFormat format = working_format(texture.format);
  Channels result{};
  for (uint32_t i = 0; i < format.channels; ++i) {
    result[i] = blend(format.kind, format.channel_bits(i),
                      {texels[0][i], texels[1][i], texels[2][i], texels[3][i]}, footprint);
  }
  return result;
}

}  // namespace lockstep::engine::cpu
