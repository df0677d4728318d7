#pragma once

// What kernels commonly take from <algorithm>, <array>, <bit>, <limits>, <type_traits> and <utility>.

#include "lockstep/traits.h"

// clang-format off
namespace __lockstep_std {

#ifdef __HIPCC_RTC__
template <class _T> __device__ constexpr remove_reference_t<_T>&& move(_T&& __a) {
  return static_cast<remove_reference_t<_T>&&>(__a);
}
template <class _T> __device__ constexpr _T&& forward(remove_reference_t<_T>& __a) { return static_cast<_T&&>(__a); }
#endif

template <class _T> __device__ constexpr const _T& min(const _T& __a, const _T& __b) { return __b < __a ? __b : __a; }
template <class _T> __device__ constexpr const _T& max(const _T& __a, const _T& __b) { return __a < __b ? __b : __a; }
template <class _T> __device__ constexpr const _T& clamp(const _T& __a, const _T& __low, const _T& __high) {
  return __a < __low ? __low : __high < __a ? __high : __a;
}
template <class _T> __device__ constexpr void swap(_T& __a, _T& __b) { const _T __old = __a; __a = __b; __b = __old; }
template <class _To, class _From> __device__ constexpr _To bit_cast(const _From& __a) {
  return __builtin_bit_cast(_To, __a);
}

template <class _T, class _U> struct pair { _T first; _U second; };
template <class _T, class _U> __device__ constexpr pair<_T, _U> make_pair(_T __a, _U __b) { return {__a, __b}; }

template <class _T, size_t _N>
struct array {
  using value_type = _T;
  __device__ constexpr _T& operator[](size_t __i) { return __items[__i]; }
  __device__ constexpr const _T& operator[](size_t __i) const { return __items[__i]; }
  __device__ constexpr _T* data() { return __items; }
  __device__ constexpr const _T* data() const { return __items; }
  __device__ constexpr _T* begin() { return __items; }
  __device__ constexpr const _T* begin() const { return __items; }
  __device__ constexpr _T* end() { return __items + _N; }
  __device__ constexpr const _T* end() const { return __items + _N; }
  __device__ constexpr size_t size() const { return _N; }

  _T __items[_N];
};

template <class _T>
struct __integer_limits {
  static constexpr bool is_specialized = true, is_integer = true, is_signed = is_signed_v<_T>;
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
  static constexpr int digits = 8 * sizeof(_T) - is_signed;
  __device__ static constexpr _T max() { return _T(~0ull >> (64 - digits)); }
  __device__ static constexpr _T min() { return is_signed ? -max() - 1 : 0; }
  __device__ static constexpr _T lowest() { return min(); }
  __device__ static constexpr _T epsilon() { return 0; }
  __device__ static constexpr _T infinity() { return 0; }
  __device__ static constexpr _T quiet_NaN() { return 0; }
};

struct __no_limits { static constexpr bool is_specialized = false; };

}  // namespace __lockstep_std

namespace std {

template <class _T>
struct numeric_limits : conditional_t<is_integral_v<_T>, __integer_limits<remove_cv_t<_T>>, __no_limits> {};
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};

#define __LOCKSTEP_LIMITS(type, prefix) \
  template <> struct numeric_limits<type> { \
    static constexpr bool is_specialized = true, is_integer = false, is_signed = true; \
    static constexpr bool has_infinity = true, has_quiet_NaN = true; \
    static constexpr int digits = prefix##_MANT_DIG; \
    __device__ static constexpr type max() { return prefix##_MAX; } \
    __device__ static constexpr type min() { return prefix##_MIN; } \
    __device__ static constexpr type lowest() { return -prefix##_MAX; } \
    __device__ static constexpr type denorm_min() { return prefix##_TRUE_MIN; } \
    __device__ static constexpr type epsilon() { return prefix##_EPSILON; } \
    __device__ static constexpr type infinity() { return INFINITY; } \
    __device__ static constexpr type quiet_NaN() { return NAN; } \
  };
__LOCKSTEP_LIMITS(float, FLT) __LOCKSTEP_LIMITS(double, DBL)
#undef __LOCKSTEP_LIMITS

}  // namespace std
// clang-format on
