#pragma once

// A Radeon's side of port.h. A texture's or a surface's handle points at its image descriptor.

extern "C" __device__ int __ockl_image_width_2D(__attribute__((address_space(4))) unsigned* image);
extern "C" __device__ int __ockl_image_height_2D(__attribute__((address_space(4))) unsigned* image);

#define CORPUS_BACKING_FORMATS

namespace lockstep::corpus {

using Int2 = int __attribute__((ext_vector_type(2)));
using Float4 = float __attribute__((ext_vector_type(4)));

__device__ inline __attribute__((address_space(4))) unsigned* descriptor(Texture handle) {
  return (__attribute__((address_space(4))) unsigned*)handle;
}

/// Takes a surface too.
__device__ inline float4 load_texel(Texture texture, int x, int y) {
  return __builtin_bit_cast(float4, __ockl_image_load_2D(descriptor(texture), Int2{x, y}));
}

/// Dropped outside the surface.
__device__ inline void store_words(Surface surface, int x, int y, Words words) {
  __ockl_image_store_2D(descriptor(surface), Int2{x, y}, __builtin_bit_cast(Float4, words));
}

__device__ inline Extent size_of(Texture texture) {
  return {__ockl_image_width_2D(descriptor(texture)), __ockl_image_height_2D(descriptor(texture))};
}

/// Rounds to nearest even.
__device__ inline uint32_t to_half(float value) {
  asm("" : "+v"(value));  // Or it is merged with the operation before, which is then rounded only once.
  return __builtin_bit_cast(uint16_t, static_cast<_Float16>(value));
}

__device__ inline float from_half(uint32_t half) {
  return __builtin_bit_cast(_Float16, static_cast<uint16_t>(half));
}

}  // namespace lockstep::corpus
