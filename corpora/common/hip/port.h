#pragma once

// What every port starts with. Only target_*.h differs between a Radeon and the cpu and cuda engines.

#include <hip/hip_runtime.h>
#include <stdint.h>

// HIP fuses a multiply and an add unless told not to. The recorded kernels fuse only where they say so.
#pragma clang fp contract(off)

namespace lockstep::corpus {

// These hide HIP's own, whose operators would fuse.
struct float2 {
  float x, y;
};

struct float3 {
  float x, y, z;
};

struct float4 {
  float x, y, z, w;
};

struct int2 {
  int x, y;
};

/// A texel's channels: the bits of floats, or integers.
struct Words {
  uint32_t word[4];
};

// clang-format off
__device__ inline uint32_t bits_of(float a) { return __builtin_bit_cast(uint32_t, a); }
__device__ inline float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }
__device__ inline int clamp(int a, int low, int high) { return a < low ? low : a > high ? high : a; }
// clang-format on

}  // namespace lockstep::corpus

#include "../device_types.h"

#ifdef __HIP_PLATFORM_AMD__
#include "target_amd.h"
#else
#include "target_ptx.h"
#endif
