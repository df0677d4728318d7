#pragma once

// target_amd.h in PTX, so that the rest of a port runs on an NVIDIA GPU and on the cpu engine.

namespace lockstep::corpus {

__device__ inline float4 load_texel(Texture texture, int x, int y) {
  float4 t;
  asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
      : "=f"(t.x), "=f"(t.y), "=f"(t.z), "=f"(t.w)
      : "l"(texture), "r"(x), "r"(y));
  return t;
}

__device__ inline void store_words(Surface surface, int x, int y, Words words) {
  asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, %2}], {%3, %4, %5, %6};" ::"l"(surface), "r"(x), "r"(y),
               "r"(words.word[0]), "r"(words.word[1]), "r"(words.word[2]), "r"(words.word[3]));
}

__device__ inline Extent size_of(Texture texture) {
  Extent size;
  asm("txq.width.b32 %0, [%1];" : "=r"(size.width) : "l"(texture));
  asm("txq.height.b32 %0, [%1];" : "=r"(size.height) : "l"(texture));
  return size;
}

__device__ inline uint32_t to_half(float value) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

__device__ inline float from_half(uint32_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<uint16_t>(half)));
  return value;
}

}  // namespace lockstep::corpus
