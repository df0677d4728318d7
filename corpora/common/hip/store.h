#pragma once

// `sust.p` with NVIDIA's rounding, on arrays that HIP may hold in another format than the program asked for.

#include "port.h"

namespace lockstep::corpus {

/// The next half towards zero, as a float: however the hardware then rounds it, it stays.
__device__ inline float cut_to_half(float value) {
  if (!__builtin_isfinite(value)) return value;
  if (fabsf(value) < 0x1p-14f) return truncf(value * 0x1p24f) * 0x1p-24f;
  return float_of(bits_of(fminf(fmaxf(value, -65504.0f), 65504.0f)) & ~0x1fffu);
}

/// Cuts to bits + 4 fraction bits, scales, and rounds with ties down.
__device__ inline uint32_t to_unorm(float value, int bits) {
  const int64_t one = 1 << (bits + 4);
  const auto fixed = static_cast<uint32_t>(fminf(value > 0 ? value : 0, 1.0f) * static_cast<float>(one));
  return static_cast<uint32_t>((fixed * ((int64_t{1} << bits) - 1) + one / 2 - 1) >> (bits + 4));
}

__device__ inline uint32_t to_snorm(float value, int bits) {
  const uint32_t magnitude = to_unorm(fabsf(value), bits - 1);
  return value < 0 ? -magnitude : magnitude;
}

/// What the backing of a CUarray_format holds once `word` is stored to a channel.
__device__ inline uint32_t to_backing(uint32_t format, int channel, uint32_t word) {
  const float value = float_of(word);
  if (format >= 0xc0 && format <= 0xc5) return to_unorm(value, format < 0xc3 ? 8 : 16);
  if (format >= 0xc6 && format <= 0xcb) return to_snorm(value, format < 0xc9 ? 8 : 16);
  switch (format) {
    case 0x01: return word < 0xff ? word : 0xff;
    case 0x02: return word < 0xffff ? word : 0xffff;
    case 0x08: return clamp(static_cast<int>(word), -0x80, 0x7f);
    case 0x09: return clamp(static_cast<int>(word), -0x8000, 0x7fff);
    case 0x10: return bits_of(cut_to_half(value));
    case 0x50: {  // 10:10:10:2 in four floats. Alpha is made from the top four of ten bits.
      const uint32_t code = to_unorm(value, 10);
      return bits_of(channel < 3 ? static_cast<float>(code) / 1023.0f
                                 : static_cast<float>(((code >> 6) + 2) / 5) / 3.0f);
    }
    default: return word;
  }
}

/// For a surface of any format.
__device__ inline void store_formatted(Surface surface, int x, int y, Words words) {
#ifdef CORPUS_BACKING_FORMATS
  constexpr int kFormatWord = 20;  // Of the block that a handle points at: the format that was asked for.
  const uint32_t format = reinterpret_cast<const uint32_t*>(surface)[kFormatWord];
  for (int i = 0; i < 4; ++i) words.word[i] = to_backing(format, i, words.word[i]);
#endif
  store_words(surface, x, y, words);
}

__device__ inline Words words_of(float3 colour, float alpha) {
  return {{bits_of(colour.x), bits_of(colour.y), bits_of(colour.z), bits_of(alpha)}};
}

/// For a surface that is known to hold halves.
__device__ inline void store_halves(Surface surface, int x, int y, float3 colour, float alpha) {
  const float3 cut{cut_to_half(colour.x), cut_to_half(colour.y), cut_to_half(colour.z)};
  store_words(surface, x, y, words_of(cut, cut_to_half(alpha)));
}

}  // namespace lockstep::corpus
