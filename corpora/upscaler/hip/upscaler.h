#pragma once

// What the ports share. Parameter blocks and colour arithmetic are the CUDA program's own.

#include "../../common/hip/filter.h"
#include "../../common/hip/store.h"
#include "../colour.cuh"
#include "../parameters.h"

namespace lockstep::corpus::upscaler {

/// Sets the thread's pixel, and says whether the image has it.
__device__ inline bool locate(Extent size, int& x, int& y) {
  x = blockIdx.x * kTile + threadIdx.x;
  y = blockIdx.y * kTile + threadIdx.y;
  return x < size.width && y < size.height;
}

__device__ inline float centre(int pixel) {
  return static_cast<float>(pixel) + 0.5f;
}

__device__ inline uint32_t pack_halves(float low, float high) {
  return to_half(low) | to_half(high) << 16;
}

}  // namespace lockstep::corpus::upscaler
