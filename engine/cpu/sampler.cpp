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

using Weights = std::array<int64_t, 4>;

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

Taps locate(float coordinate, int64_t size, const Sampler& sampler, size_t axis) {
  const bool normalized = (sampler.flags & Sampler::normalized_coordinates) != 0;
  AddressMode mode = sampler.address[axis];
  if (!normalized && mode != AddressMode::border) mode = AddressMode::clamp;

  // The limit is even, as all larger floats are, so it wraps and mirrors as they would.
  const double limit = 0x1p24;
  const double given = std::isnormal(coordinate) || std::isinf(coordinate) ? coordinate : 0;
  double position = std::clamp(given, -limit, limit);
  if (normalized) {
    const double steps =
        std::max<double>(0x1p21, static_cast<double>(std::bit_ceil<uint64_t>(size) * full_weight));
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

Channels border_texel(const Texture& texture) {
  const image::TexelFormat& format = texture.format;
  Channels channels{};
  for (uint32_t i = 0; i < format.channels; ++i) {
    channels[i] = encode_channel(format.kind, format.channel_bits(i),
                                 std::bit_cast<uint32_t>(texture.sampler->border[i]));
  }
  return channels;
}

Channels read_texel(const Texture& texture, int64_t x, int64_t y) {
  if (x == outside || y == outside) return border_texel(texture);
  return unpack_texel(texture.format,
                      texture.storage->data() + texture.row_offset(y) + x * texture.format.bytes());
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
uint32_t blend_floats(Channels taps, const Weights& weights) {
  constexpr int guard_bits = 4;
  int top = -format.bias();
  bool all_negative = true;
  uint64_t special = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    if (weights[i] == 0) continue;
    if (format.fraction_bits > image::f16.fraction_bits) taps[i] = format.flush(taps[i]);
    top = std::max(top, format.exponent(taps[i]));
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
    sum += (format.is_negative(taps[i]) ? -aligned : aligned) * weights[i];
  }
  return format.round(sum < 0 || all_negative, std::abs(sum),
                      top - format.fraction_bits - guard_bits - weight_bits, image::Rounding::nearest_away);
}

/// The result has 16 bits, whatever the texels have.
uint32_t blend_normalized(ChannelKind kind, uint32_t bits, const Channels& taps, const Weights& weights) {
  int64_t sum = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    int64_t tap = static_cast<int32_t>(taps[i]);
    if (kind == ChannelKind::unorm) {
      tap <<= 16 - bits;
      for (uint32_t filled = bits; filled < 16; filled *= 2) tap |= tap >> filled;
    }
    sum += tap * weights[i];
  }
  if (kind == ChannelKind::snorm && bits == 8)
    return decode_channel(kind, 16, sum + ((sum + (sum >> 7) + 64) >> 7));
  return decode_channel(kind, 16, (sum + full_weight / 2) >> weight_bits);
}

uint32_t blend(ChannelKind kind, uint32_t bits, const Channels& taps, const Weights& weights) {
  if (kind != ChannelKind::floating) return blend_normalized(kind, bits, taps, weights);
  if (bits == 32) return image::f32.flush(blend_floats<image::f32>(taps, weights));
  return decode_channel(kind, bits, blend_floats<image::f16>(taps, weights));
}

}  // namespace

const char* unsupported_feature(const Texture& texture) {
  if (!texture.sampler) return nullptr;
  const Sampler& sampler = *texture.sampler;
  if ((sampler.flags & Sampler::srgb) != 0) return "sRGB conversion";
  const ChannelKind kind = texture.format.kind;
  const bool integers = kind == ChannelKind::unsigned_integer || kind == ChannelKind::signed_integer;
  if (integers && sampler.filter != trace::Filter::point) return "linear filtering of integers";
  return nullptr;
}

Channels fetch(const Texture& texture, int32_t x, int32_t y) {
  if (x < 0 || x >= texture.width || y < 0 || y >= texture.height) return {};
  return decode_texel(texture.format, read_texel(texture, x, y));
}

Channels sample(const Texture& texture, float x, float y) {
  const Sampler& sampler = texture.sampler ? *texture.sampler : default_sampler;
  const image::TexelFormat& format = texture.format;
  const Taps across = locate(x, texture.width, sampler, 0);
  const Taps down = texture.dimensions == 1 ? Taps{} : locate(y, texture.height, sampler, 1);
  if (sampler.filter == trace::Filter::point)
    return decode_texel(format, read_texel(texture, across.at[0], down.at[0]));

  // Only the last weight is a product. The others make each row and column add up.
  const int64_t last = (across.weight * down.weight + full_weight / 2) >> weight_bits;
  const Weights weights{full_weight - across.weight - down.weight + last, across.weight - last,
                        down.weight - last, last};
  std::array<Channels, 4> texels{};
  for (size_t i = 0; i < texels.size(); ++i) {
    if (weights[i] != 0) texels[i] = read_texel(texture, across.at[i % 2], down.at[i / 2]);
  }
  Channels result{};
  for (uint32_t i = 0; i < format.channels; ++i) {
    result[i] = blend(format.kind, format.channel_bits(i),
                      {texels[0][i], texels[1][i], texels[2][i], texels[3][i]}, weights);
  }
  return result;
}

}  // namespace lockstep::engine::cpu
