#pragma once

// <stdint.h>. In HIP the 64-bit types are `long long`, as hiprtc has them built in. So they are
// wherever `long` has 32 bits.

#if defined(__LOCKSTEP_HIP) || !defined(__LP64__)
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
typedef long int64_t;
typedef unsigned long uint64_t;
#endif
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
#ifdef __LP64__
typedef long intptr_t;
typedef unsigned long uintptr_t;
#else
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
#endif
typedef int64_t intmax_t;
typedef uint64_t uintmax_t;

#define __LOCKSTEP_WIDTH(bits, fast)                                     \
  typedef int##bits##_t int_least##bits##_t;                             \
  typedef uint##bits##_t uint_least##bits##_t;                           \
  typedef int##fast##_t int_fast##bits##_t;                              \
  typedef uint##fast##_t uint_fast##bits##_t;                            \
  namespace std {                                                        \
  using ::int##bits##_t, ::int_least##bits##_t, ::int_fast##bits##_t;    \
  using ::uint##bits##_t, ::uint_least##bits##_t, ::uint_fast##bits##_t; \
  }
__LOCKSTEP_WIDTH(8, 8)
__LOCKSTEP_WIDTH(16, 64)
__LOCKSTEP_WIDTH(32, 64)
__LOCKSTEP_WIDTH(64, 64)
#undef __LOCKSTEP_WIDTH

namespace std {
using ::intmax_t, ::intptr_t, ::uintmax_t, ::uintptr_t;
}

#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
// A decimal constant takes the first type that holds it.
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX 9223372036854775807
#define UINT64_MAX 18446744073709551615U
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define INT8_C(digits) digits
#define UINT8_C(digits) digits
#define INT16_C(digits) digits
#define UINT16_C(digits) digits
#define INT32_C(digits) digits
#define UINT32_C(digits) digits##U
#define INT64_C(digits) digits##LL
#define UINT64_C(digits) digits##ULL
