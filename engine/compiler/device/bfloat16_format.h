#pragma once

// Arithmetic on the bits of bf16. HIP does it all in floats, and keeps a NaN's payload.

namespace __lockstep {

struct bfloat16_format {
  __device__ static float to_float(ushort a) { return __uint_as_float(uint{a} << 16); }

  __device__ static ushort from_real(float a) {
    const uint bits = __float_as_uint(a);
    if ((bits & 0x7fffffff) <= 0x7f800000) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#ifdef __LOCKSTEP_HIP
    return bits >> 16 | ((bits & 0xffff) != 0);
#else
    return 0x7fff;
#endif
  }

  /// By way of a float that is rounded to odd, so that it is rounded only once.
  __device__ static ushort from_real(double a) {
    const float cut = __double2float_rz(a);
    return from_real(__uint_as_float(__float_as_uint(cut) | (cut < a || cut > a)));
  }

#if defined(__LOCKSTEP_HIP) || __CUDA_ARCH__ < 900
  __device__ static ushort add(ushort a, ushort b) {
    return from_real(to_float(a) + to_float(b));
  }
  __device__ static ushort sub(ushort a, ushort b) {
    return from_real(to_float(a) - to_float(b));
  }
  __device__ static ushort mul(ushort a, ushort b) {
    return from_real(to_float(a) * to_float(b));
  }
#else
#define __LOCKSTEP_BINARY(name)                                            \
  static ushort name(ushort a, ushort b) {                                 \
    asm(#name __LOCKSTEP_ROUNDING ".bf16 %0, %0, %1;" : "+h"(a) : "h"(b)); \
    return a;                                                              \
  }
  __LOCKSTEP_BINARY(add)
  __LOCKSTEP_BINARY(sub)
  __LOCKSTEP_BINARY(mul)
#undef __LOCKSTEP_BINARY
#endif

  __device__ static ushort fma(ushort a, ushort b, ushort c) {
#if defined(__LOCKSTEP_HIP) || __CUDA_ARCH__ < 800
    return from_real(fmaf(to_float(a), to_float(b), to_float(c)));
#else
    asm("fma.rn.bf16 %0, %0, %1, %2;" : "+h"(a) : "h"(b), "h"(c));
    return a;
#endif
  }
};

}  // namespace __lockstep
