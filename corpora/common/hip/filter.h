#pragma once

// NVIDIA's linear filter for clamped textures of halves, from four plain loads. It has 8-bit weights and
// rounds its result to a half; another vendor's sampler owes it neither.

#include "port.h"

namespace lockstep::corpus {

/// Clamps to the edge.
__device__ inline float4 fetch(Texture texture, Extent size, int x, int y) {
  return load_texel(texture, clamp(x, 0, size.width - 1), clamp(y, 0, size.height - 1));
}

/// 2 to the exponent that `value` has as a half.
__device__ inline float half_binade(float value) {
  return fmaxf(float_of(bits_of(value) & 0x7f800000), 0x1p-14f);
}

/// Taps are cut to four bits below the last place of the largest, so every operation here is exact.
__device__ inline float blend(const float (&taps)[4], const int (&weights)[4]) {
  const float plain_sum = taps[0] + taps[1] + taps[2] + taps[3];
  if (!__builtin_isfinite(plain_sum)) return plain_sum;
  float largest = 0.0f;
  for (int i = 0; i < 4; ++i) largest = fmaxf(largest, weights[i] != 0 ? fabsf(taps[i]) : 0.0f);
  const float unit = half_binade(largest) * 0x1p-14f;
  float sum = -0.0f;
  for (int i = 0; i < 4; ++i) sum += truncf(taps[i] / unit) * static_cast<float>(weights[i]);
  const float exact = sum * unit * 0x1p-8f;
  const float step = half_binade(exact) * 0x1p-10f;
  return truncf(exact / step + (bits_of(exact) >> 31 != 0 ? -0.5f : 0.5f)) * step;  // Ties away from zero.
}

/// `x` and `y` count 256ths of a texel.
__device__ inline float4 filter_fixed(Texture texture, Extent size, int x, int y) {
  x = clamp(x - 128, 0, (size.width - 1) * 256);
  y = clamp(y - 128, 0, (size.height - 1) * 256);
  const int across = x % 256, down = y % 256, both = (across * down + 128) / 256;
  const int weights[4] = {256 - across - down + both, across - both, down - both, both};
  const int left = x / 256, right = (x + 255) / 256, top = y / 256, bottom = (y + 255) / 256;
  const float4 a = load_texel(texture, left, top), b = load_texel(texture, right, top);
  const float4 c = load_texel(texture, left, bottom), d = load_texel(texture, right, bottom);
  return {blend({a.x, b.x, c.x, d.x}, weights), blend({a.y, b.y, c.y, d.y}, weights),
          blend({a.z, b.z, c.z, d.z}, weights), blend({a.w, b.w, c.w, d.w}, weights)};
}

/// At a position in texels.
__device__ inline float4 filter(Texture texture, Extent size, float x, float y) {
  const auto fixed = [](float position, int side) {
    return static_cast<int>(fminf(fmaxf(position, 0.0f), static_cast<float>(side)) * 256.0f + 0.5f);
  };
  return filter_fixed(texture, size, fixed(x, size.width), fixed(y, size.height));
}

/// At normalized coordinates, of which the texture unit keeps 21 or 22 bits.
__device__ inline float4 filter_normalized(Texture texture, Extent size, float u, float v) {
  const int bits = size.width > 8192 || size.height > 8192 ? 22 : 21;
  const auto fixed = [bits](float position, int64_t side) {
    const auto kept = static_cast<int>(fminf(fmaxf(position, 0.0f), 1.0f) * static_cast<float>(1 << bits));
    return static_cast<int>((kept * side + (1 << (bits - 9))) >> (bits - 8));
  };
  return filter_fixed(texture, size, fixed(u, size.width), fixed(v, size.height));
}

}  // namespace lockstep::corpus
