#pragma once

// What every port starts with. hiprtc has no standard library, and Clang makes the PTX with no SDK, so
// the few types and functions that the ports need are here. Only target_*.h differs between the builds.

#define CORPUS_PORT

#ifdef __HIP__
#include <hip/hip_runtime.h>
#else
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#include <__clang_cuda_builtin_vars.h>
#endif

// HIP fuses a multiply and an add unless told not to. The recorded kernels fuse only where they say so.
#pragma clang fp contract(off)

namespace lockstep::corpus {

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;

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
__device__ inline float fabsf(float a) { return __builtin_fabsf(a); }
__device__ inline float floorf(float a) { return __builtin_floorf(a); }
__device__ inline float truncf(float a) { return __builtin_truncf(a); }
__device__ inline float sqrtf(float a) { return __builtin_sqrtf(a); }
__device__ inline float fminf(float a, float b) { return __builtin_fminf(a, b); }
__device__ inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
__device__ inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__device__ inline uint32_t bits_of(float a) { return __builtin_bit_cast(uint32_t, a); }
__device__ inline float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }
__device__ inline int clamp(int a, int low, int high) { return a < low ? low : a > high ? high : a; }
// clang-format on

}  // namespace lockstep::corpus

#include "../device_types.h"

#ifdef __HIP__
#include "target_amd.h"
#else
#include "target_ptx.h"
#endif
