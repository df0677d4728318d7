#pragma once

// <hip/hip_fp16.h> and <cuda_fp16.h>. hiprtc has the first built in.

#ifndef __HIPCC_RTC__

// clang-format off
namespace __lockstep {
#define __LOCKSTEP_INSTRUCTION(Result, result, text, ...) \
  { Result r; asm(text ";" : result(r) : __VA_ARGS__); return r; }
#define __LOCKSTEP_BINARY(name) \
  static ushort name(ushort a, ushort b) \
      __LOCKSTEP_INSTRUCTION(ushort, "=h", #name __LOCKSTEP_ROUNDING ".f16 %0, %1, %2", "h"(a), "h"(b))

struct half_format {
  static ushort from_real(float a) __LOCKSTEP_INSTRUCTION(ushort, "=h", "cvt.rn.f16.f32 %0, %1", "f"(a))
  static ushort from_real(double a) __LOCKSTEP_INSTRUCTION(ushort, "=h", "cvt.rn.f16.f64 %0, %1", "d"(a))
  static ushort from_real_rz(float a) __LOCKSTEP_INSTRUCTION(ushort, "=h", "cvt.rz.f16.f32 %0, %1", "f"(a))
  static ushort from_real_rd(float a) __LOCKSTEP_INSTRUCTION(ushort, "=h", "cvt.rm.f16.f32 %0, %1", "f"(a))
  static ushort from_real_ru(float a) __LOCKSTEP_INSTRUCTION(ushort, "=h", "cvt.rp.f16.f32 %0, %1", "f"(a))
  static float to_float(ushort a) __LOCKSTEP_INSTRUCTION(float, "=f", "cvt.f32.f16 %0, %1", "h"(a))
  __LOCKSTEP_BINARY(add) __LOCKSTEP_BINARY(sub) __LOCKSTEP_BINARY(mul)
  static ushort fma(ushort a, ushort b, ushort c)
      __LOCKSTEP_INSTRUCTION(ushort, "=h", "fma.rn.f16 %0, %1, %2, %3", "h"(a), "h"(b), "h"(c))
};
#undef __LOCKSTEP_BINARY
#undef __LOCKSTEP_INSTRUCTION
}  // namespace __lockstep

#define __LOCKSTEP_ONE __half
#define __LOCKSTEP_TWO __half2
#define __LOCKSTEP_FORMAT __lockstep::half_format
#include "lockstep/small_float.h"

typedef __half half;
typedef __half2 half2;

inline __half __double2half(double a) { return a; }
inline __half __float2half(float a) { return a; }
inline __half __float2half_rn(float a) { return a; }
inline __half __float2half_rz(float a) { return __half::__of(__lockstep::half_format::from_real_rz(a)); }
inline __half __float2half_rd(float a) { return __half::__of(__lockstep::half_format::from_real_rd(a)); }
inline __half __float2half_ru(float a) { return __half::__of(__lockstep::half_format::from_real_ru(a)); }
inline float __half2float(__half a) { return a; }
inline short __half_as_short(__half a) { return a.__x; }
inline ushort __half_as_ushort(__half a) { return a.__x; }
inline __half __short_as_half(short bits) { return __half::__of(bits); }
inline __half __ushort_as_half(ushort bits) { return __half::__of(bits); }

inline __half2 make_half2(__half low, __half high) { return {low, high}; }
inline __half2 __halves2half2(__half low, __half high) { return {low, high}; }
inline __half2 __half2half2(__half a) { return {a, a}; }
inline __half2 __float2half2_rn(float a) { return {a, a}; }
inline __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
inline __half2 __float22half2_rn(float2 a) { return {a.x, a.y}; }
inline float2 __half22float2(__half2 a) { return make_float2(a.x, a.y); }
inline __half __low2half(__half2 a) { return a.x; }
inline __half __high2half(__half2 a) { return a.y; }
inline __half2 __low2half2(__half2 a) { return {a.x, a.x}; }
inline __half2 __high2half2(__half2 a) { return {a.y, a.y}; }
inline __half2 __lows2half2(__half2 a, __half2 b) { return {a.x, b.x}; }
inline __half2 __highs2half2(__half2 a, __half2 b) { return {a.y, b.y}; }

// Whatever the name says, HIP cuts on the way to an integer, and rounds to nearest on the way back.
#ifdef __LOCKSTEP_HIP
#define __LOCKSTEP_CONVERSION(name, Integer, mode, round) \
  inline Integer __half2##name##_##mode(__half a) { return float(a); } \
  inline __half __##name##2half_##mode(Integer a) { return a; }
#else
#define __LOCKSTEP_CONVERSION(name, Integer, mode, round) \
  inline Integer __half2##name##_##mode(__half a) { return round(a); } \
  inline __half __##name##2half_##mode(Integer a) { return __float2half_##mode(float(a)); }
#endif
#define __LOCKSTEP_CONVERSIONS(name, Integer) \
  __LOCKSTEP_CONVERSION(name, Integer, rn, rintf) __LOCKSTEP_CONVERSION(name, Integer, rz, truncf) \
  __LOCKSTEP_CONVERSION(name, Integer, rd, floorf) __LOCKSTEP_CONVERSION(name, Integer, ru, ceilf)
__LOCKSTEP_CONVERSIONS(short, short) __LOCKSTEP_CONVERSIONS(ushort, unsigned short)
__LOCKSTEP_CONVERSIONS(int, int) __LOCKSTEP_CONVERSIONS(uint, unsigned)
__LOCKSTEP_CONVERSIONS(ll, long long) __LOCKSTEP_CONVERSIONS(ull, unsigned long long)
#undef __LOCKSTEP_CONVERSIONS
#undef __LOCKSTEP_CONVERSION
// clang-format on

#endif
