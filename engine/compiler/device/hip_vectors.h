#pragma once

// HIP's vectors. Unlike CUDA's they have operators, and `float4{1}` fills every element.

namespace __lockstep {
template <class _T, unsigned _N>
struct elements;
template <class _T>
struct elements<_T, 1> {
  _T x;
};
template <class _T>
struct alignas(2 * sizeof(_T)) elements<_T, 2> {
  _T x, y;
};
template <class _T>
struct elements<_T, 3> {
  _T x, y, z;
};
template <class _T>
struct alignas(4 * sizeof(_T)) elements<_T, 4> {
  _T x, y, z, w;
};

template <class _T, unsigned _N>
constexpr elements<_T, _N> filled(_T value) {
  if constexpr (_N == 1) return {value};
  if constexpr (_N == 2) return {value, value};
  if constexpr (_N == 3) return {value, value, value};
  if constexpr (_N == 4) return {value, value, value, value};
}

/// Calls `visit` with each element of `a` and its like in `b`.
template <unsigned _N, class _A, class _B, class _Visit>
constexpr void zip(_A& a, _B& b, _Visit visit) {
  visit(a.x, b.x);
  if constexpr (_N > 1) visit(a.y, b.y);
  if constexpr (_N > 2) visit(a.z, b.z);
  if constexpr (_N > 3) visit(a.w, b.w);
}

/// CUDA's type for a vector, and any other type itself.
template <class _T>
struct cuda_type {
  using type = _T;
};
}  // namespace __lockstep

#define __LOCKSTEP_ASSIGNMENT(op)                                        \
  constexpr HIP_vector_type& operator op(const HIP_vector_type& other) { \
    __lockstep::zip<_N>(*this, other, [](_T& a, _T b) { a op b; });      \
    return *this;                                                        \
  }                                                                      \
  template <class _U, __LOCKSTEP_IF(__is_convertible_to(_U, _T))>        \
  constexpr HIP_vector_type& operator op(_U other) {                     \
    return *this op HIP_vector_type(other);                              \
  }

template <class _T, unsigned _N>
struct HIP_vector_type : __lockstep::elements<_T, _N> {
  using value_type = _T;

  HIP_vector_type() = default;
  template <class _U, __LOCKSTEP_IF(__is_convertible_to(_U, _T))>
  explicit constexpr HIP_vector_type(_U value)
      : __lockstep::elements<_T, _N>(__lockstep::filled<_T, _N>(value)) {}
  template <class... _U, __LOCKSTEP_IF((_N > 1) && sizeof...(_U) == _N)>
  constexpr HIP_vector_type(_U... values) : __lockstep::elements<_T, _N>{static_cast<_T>(values)...} {}

  // clang-format off
  __LOCKSTEP_ASSIGNMENT(+=) __LOCKSTEP_ASSIGNMENT(-=) __LOCKSTEP_ASSIGNMENT(*=) __LOCKSTEP_ASSIGNMENT(/=)
  __LOCKSTEP_ASSIGNMENT(%=) __LOCKSTEP_ASSIGNMENT(&=) __LOCKSTEP_ASSIGNMENT(|=) __LOCKSTEP_ASSIGNMENT(^=)
  __LOCKSTEP_ASSIGNMENT(<<=) __LOCKSTEP_ASSIGNMENT(>>=)

  constexpr HIP_vector_type& operator++() { return *this += 1; }
  constexpr HIP_vector_type& operator--() { return *this -= 1; }
  constexpr HIP_vector_type operator++(int) { const auto old = *this; return ++*this, old; }
  constexpr HIP_vector_type operator--(int) { const auto old = *this; return --*this, old; }
  constexpr HIP_vector_type operator-() const { return HIP_vector_type(-0.0) -= *this; }
  constexpr HIP_vector_type operator~() const { return *this ^ -1; }

  friend constexpr HIP_vector_type operator*(HIP_vector_type a, const HIP_vector_type& b) { return a *= b; }
  friend constexpr HIP_vector_type operator/(HIP_vector_type a, const HIP_vector_type& b) { return a /= b; }
  // clang-format on
};
#undef __LOCKSTEP_ASSIGNMENT

// The operators have HIP's signatures, so that a port's own overloads win or clash as they do there.
#define __LOCKSTEP_WITH_SCALARS(op)                                    \
  template <class _T, unsigned _N, class _U>                           \
  constexpr auto operator op(const HIP_vector_type<_T, _N>& a, _U b) { \
    return a op HIP_vector_type<_T, _N>(b);                            \
  }                                                                    \
  template <class _T, unsigned _N, class _U>                           \
  constexpr auto operator op(_U a, const HIP_vector_type<_T, _N>& b) { \
    return HIP_vector_type<_T, _N>(a) op b;                            \
  }
#define __LOCKSTEP_OPERATOR(op)                                                     \
  template <class _T, unsigned _N>                                                  \
  constexpr HIP_vector_type<_T, _N> operator op(const HIP_vector_type<_T, _N>& a,   \
                                                const HIP_vector_type<_T, _N>& b) { \
    return HIP_vector_type<_T, _N>(a) op## = b;                                     \
  }                                                                                 \
  __LOCKSTEP_WITH_SCALARS(op)

template <class _T, unsigned _N>
constexpr bool operator==(const HIP_vector_type<_T, _N>& a, const HIP_vector_type<_T, _N>& b) {
  bool is_equal = true;
  __lockstep::zip<_N>(a, b, [&](_T left, _T right) { is_equal = is_equal && left == right; });
  return is_equal;
}

template <class _T, unsigned _N>
constexpr bool operator!=(const HIP_vector_type<_T, _N>& a, const HIP_vector_type<_T, _N>& b) {
  return !(a == b);
}

// clang-format off
__LOCKSTEP_OPERATOR(+) __LOCKSTEP_OPERATOR(-) __LOCKSTEP_OPERATOR(%) __LOCKSTEP_OPERATOR(&)
__LOCKSTEP_OPERATOR(|) __LOCKSTEP_OPERATOR(^) __LOCKSTEP_OPERATOR(<<) __LOCKSTEP_OPERATOR(>>)
__LOCKSTEP_WITH_SCALARS(*) __LOCKSTEP_WITH_SCALARS(/) __LOCKSTEP_WITH_SCALARS(==) __LOCKSTEP_WITH_SCALARS(!=)
#undef __LOCKSTEP_OPERATOR
#undef __LOCKSTEP_WITH_SCALARS
// clang-format on

#define __LOCKSTEP_VECTOR(name, element, count, parameters, ...)    \
  using __lockstep_##name##count = HIP_vector_type<element, count>; \
  template <>                                                       \
  struct __lockstep::cuda_type<HIP_vector_type<element, count>> {   \
    using type = name##count;                                       \
  };                                                                \
  template <class _V = __lockstep_##name##count>                    \
  constexpr _V make___lockstep_##name##count parameters {           \
    return _V(__VA_ARGS__);                                         \
  }
#define __LOCKSTEP_VECTORS(name, element)                                         \
  __LOCKSTEP_VECTOR(name, element, 1, (element x), x)                             \
  __LOCKSTEP_VECTOR(name, element, 2, (element x, element y), x, y)               \
  __LOCKSTEP_VECTOR(name, element, 3, (element x, element y, element z), x, y, z) \
  __LOCKSTEP_VECTOR(name, element, 4, (element x, element y, element z, element w), x, y, z, w)

#pragma nv_diag_suppress 1444  // CUDA 13 deprecates `double4` and its like.
            __LOCKSTEP_VECTORS(char, char) __LOCKSTEP_VECTORS(uchar, unsigned char)
                __LOCKSTEP_VECTORS(short, short) __LOCKSTEP_VECTORS(ushort, unsigned short)
                    __LOCKSTEP_VECTORS(int, int) __LOCKSTEP_VECTORS(uint, unsigned) __LOCKSTEP_VECTORS(long,
                                                                                                       long)
                        __LOCKSTEP_VECTORS(ulong, unsigned long) __LOCKSTEP_VECTORS(longlong, long long)
                            __LOCKSTEP_VECTORS(ulonglong, unsigned long long) __LOCKSTEP_VECTORS(float, float)
                                __LOCKSTEP_VECTORS(double, double)
#undef __LOCKSTEP_VECTORS
#undef __LOCKSTEP_VECTOR

                                    template <class _T, unsigned _N>
                                    HIP_vector_type<_T, _N> __ldg(const HIP_vector_type<_T, _N>* address) {
  return *address;
}

#include "lockstep/hip_vector_names.h"
