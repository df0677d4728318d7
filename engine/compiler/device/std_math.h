#pragma once

// <cmath>, <cstdlib>, <cstring> and <cstdio>: both compilers have the functions, but not in `std`.

#include "lockstep/numbers.h"

#ifndef __HIPCC_RTC__
// NVRTC lacks the overloads that take integers, or mixed types, as doubles.
#define __LOCKSTEP_PROMOTE(name)                                                   \
  template <class _T, class... _U, __LOCKSTEP_IF(__lockstep::is_mixed<_T, _U...>)> \
  auto name(_T __first, _U... __rest) {                                            \
    return name(static_cast<double>(__first), static_cast<double>(__rest)...);     \
  }
#else
#define __LOCKSTEP_PROMOTE(name)
#endif

#define __LOCKSTEP_MATH(name) \
  __LOCKSTEP_PROMOTE(name)    \
  namespace std {             \
  using ::name, ::name##f;    \
  }

// clang-format off
__LOCKSTEP_MATH(acos) __LOCKSTEP_MATH(acosh) __LOCKSTEP_MATH(asin) __LOCKSTEP_MATH(asinh)
__LOCKSTEP_MATH(atan) __LOCKSTEP_MATH(atan2) __LOCKSTEP_MATH(atanh) __LOCKSTEP_MATH(cbrt)
__LOCKSTEP_MATH(ceil) __LOCKSTEP_MATH(copysign) __LOCKSTEP_MATH(cos) __LOCKSTEP_MATH(cosh)
__LOCKSTEP_MATH(erf) __LOCKSTEP_MATH(erfc) __LOCKSTEP_MATH(exp) __LOCKSTEP_MATH(exp2)
__LOCKSTEP_MATH(expm1) __LOCKSTEP_MATH(fabs) __LOCKSTEP_MATH(fdim) __LOCKSTEP_MATH(floor)
__LOCKSTEP_MATH(fma) __LOCKSTEP_MATH(fmax) __LOCKSTEP_MATH(fmin) __LOCKSTEP_MATH(fmod)
__LOCKSTEP_MATH(hypot) __LOCKSTEP_MATH(lgamma) __LOCKSTEP_MATH(llrint) __LOCKSTEP_MATH(llround)
__LOCKSTEP_MATH(log) __LOCKSTEP_MATH(log10) __LOCKSTEP_MATH(log1p) __LOCKSTEP_MATH(log2)
__LOCKSTEP_MATH(logb) __LOCKSTEP_MATH(lrint) __LOCKSTEP_MATH(lround) __LOCKSTEP_MATH(nearbyint)
__LOCKSTEP_MATH(nextafter) __LOCKSTEP_MATH(pow) __LOCKSTEP_MATH(remainder) __LOCKSTEP_MATH(rint)
__LOCKSTEP_MATH(round) __LOCKSTEP_MATH(sin) __LOCKSTEP_MATH(sinh) __LOCKSTEP_MATH(sqrt)
__LOCKSTEP_MATH(tan) __LOCKSTEP_MATH(tanh) __LOCKSTEP_MATH(tgamma) __LOCKSTEP_MATH(trunc)
#undef __LOCKSTEP_MATH
#undef __LOCKSTEP_PROMOTE

namespace std {
using ::abs, ::labs, ::llabs, ::isfinite, ::isinf, ::isnan, ::signbit, ::nan, ::nanf;
using ::frexp, ::frexpf, ::ilogb, ::ilogbf, ::ldexp, ::ldexpf, ::modf, ::modff, ::scalbn, ::scalbnf;
using ::free, ::malloc, ::memcpy, ::memset, ::printf;
}  // namespace std
// clang-format on
