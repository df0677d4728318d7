#pragma once

// Clang's `_Float16`, as a class. Beside a float or a double it widens, and beside an integer it does not.

#include "lockstep/half.h"

#ifndef __HIPCC_RTC__

struct _Float16 {
  _Float16() = default;
  template <class _Number, __LOCKSTEP_IF(__lockstep::is_number<_Number>)>
  _Float16(_Number value) : __value(value) {}
  _Float16(__half value) : __value(value) {}
  operator float() const {
    return __value;
  }

  __half __value;
};

namespace __lockstep {
template <class _T>
constexpr bool stays_half = is_same<_T, _Float16> || (is_number<_T> && !is_real<_T>);

template <class _T, class _U>
using if_halves =
    typename when<stays_half<_T> && stays_half<_U> && (is_same<_T, _Float16> || is_same<_U, _Float16>)>::type;
}  // namespace __lockstep

// The built-in operators serve the other mixtures, and comparisons.
#define __LOCKSTEP_OPERATOR(op)                                    \
  template <class _T, class _U, __lockstep::if_halves<_T, _U> = 0> \
  _Float16 operator op(_T a, _U b) {                               \
    return _Float16(a).__value op _Float16(b).__value;             \
  }                                                                \
  template <class _U>                                              \
  _Float16& operator op##=(_Float16& a, _U b) {                    \
    return a = a op b;                                             \
  }
__LOCKSTEP_OPERATOR(+)
__LOCKSTEP_OPERATOR(-)
__LOCKSTEP_OPERATOR(*)
__LOCKSTEP_OPERATOR(/)
#undef __LOCKSTEP_OPERATOR

inline _Float16 operator-(_Float16 a) {
  return -a.__value;
}

#endif
