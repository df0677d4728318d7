#pragma once

// <hip/hip_bfloat16.h>, HIP's older type. hiprtc has it built in.

#ifndef __HIPCC_RTC__

#include "lockstep/bfloat16_format.h"

struct hip_bfloat16 {
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  explicit hip_bfloat16(float value) : data(__lockstep::bfloat16_format::from_real(value)) {}
  explicit hip_bfloat16(float value, truncate_t)
      : data(isnan(value) ? hip_bfloat16(value).data : __float_as_uint(value) >> 16) {}
  static hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
  static hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return hip_bfloat16(value, truncate); }

  hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  operator float() const { return __lockstep::bfloat16_format::to_float(data); }

  hip_bfloat16 operator-() const { return hip_bfloat16(__uint_as_float((data ^ 0x8000u) << 16)); }

  ushort data;
};

// Comparisons are those of floats.
#define __LOCKSTEP_OPERATOR(op)                                          \
  inline hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) {      \
    return hip_bfloat16(float(a) op float(b));                           \
  }                                                                      \
  inline hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { \
    return a = a op b;                                                   \
  }
__LOCKSTEP_OPERATOR(+)
__LOCKSTEP_OPERATOR(-)
__LOCKSTEP_OPERATOR(*)
__LOCKSTEP_OPERATOR(/)
#undef __LOCKSTEP_OPERATOR

#endif
