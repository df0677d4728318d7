#pragma once

// HIP's functions and macros that CUDA has no name for.

typedef unsigned char uchar;
typedef unsigned long long ullong;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE

#define HIP_INF_F INFINITY
#define HIP_NAN_F __int_as_float(0x7fffffff)
#define HIP_PI_F 3.141592654f
#define HIP_INF HUGE_VAL
#define HIP_PI M_PI

inline void abort() {
  __trap();
}

inline unsigned __bitextract_u32(unsigned word, unsigned first, unsigned count) {
  return word >> first % 32 & ((1u << count % 32) - 1);
}

inline unsigned __bitinsert_u32(unsigned word, unsigned bits, unsigned first, unsigned count) {
  const unsigned field = ((1u << count % 32) - 1) << first % 32;
  return (word & ~field) | (bits << first % 32 & field);
}

/// HIP compares a real number and an integer as doubles.
#define __LOCKSTEP_MIXED(name)                                                      \
  template <class _T, class _U,                                                     \
            __LOCKSTEP_IF(__lockstep::is_mixed<_T, _U>&& __lockstep::is_real<_T> != \
                          __lockstep::is_real<_U>)>                                 \
  double name(_T __a, _U __b) {                                                     \
    return f##name(static_cast<double>(__a), static_cast<double>(__b));             \
  }
__LOCKSTEP_MIXED(min)
__LOCKSTEP_MIXED(max)
#undef __LOCKSTEP_MIXED
