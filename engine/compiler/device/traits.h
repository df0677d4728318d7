#pragma once

// The commonly used part of <type_traits>. Some versions of hiprtc define a few of these in `std` already.
// Those win, since these reach `std` only through a using-directive.

// clang-format off
namespace __lockstep_std {

template <class _T, _T _Value>
struct integral_constant {
  static constexpr _T value = _Value;
  using value_type = _T;
  using type = integral_constant;
  __device__ constexpr operator _T() const { return _Value; }
  __device__ constexpr _T operator()() const { return _Value; }
};

}  // namespace __lockstep_std

namespace std { using namespace __lockstep_std; }

namespace __lockstep_std {

template <bool _Value> using bool_constant = std::integral_constant<bool, _Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <class _T> __device__ _T&& declval();

template <class _T> struct type_identity { using type = _T; };
template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> : type_identity<_T> {};
template <bool _If, class _T = void> using enable_if_t = typename enable_if<_If, _T>::type;
template <bool, class _T, class> struct conditional : type_identity<_T> {};
template <class _T, class _U> struct conditional<false, _T, _U> : type_identity<_U> {};
template <bool _If, class _T, class _U> using conditional_t = typename conditional<_If, _T, _U>::type;

#define __LOCKSTEP_CHANGE(name, ...) \
  template <class _T> struct name : type_identity<__VA_ARGS__> {}; \
  template <class _T> using name##_t = typename name<_T>::type;
#define __LOCKSTEP_REMOVE(name, pattern) template <class _T> struct name<pattern> : type_identity<_T> {};
__LOCKSTEP_CHANGE(remove_const, _T) __LOCKSTEP_REMOVE(remove_const, const _T)
__LOCKSTEP_CHANGE(remove_volatile, _T) __LOCKSTEP_REMOVE(remove_volatile, volatile _T)
__LOCKSTEP_CHANGE(remove_reference, _T) __LOCKSTEP_REMOVE(remove_reference, _T&)
__LOCKSTEP_REMOVE(remove_reference, _T&&)
__LOCKSTEP_CHANGE(remove_pointer, _T) __LOCKSTEP_REMOVE(remove_pointer, _T*)
__LOCKSTEP_REMOVE(remove_pointer, _T* const)
__LOCKSTEP_CHANGE(remove_cv, remove_const_t<remove_volatile_t<_T>>)
__LOCKSTEP_CHANGE(remove_cvref, remove_cv_t<remove_reference_t<_T>>)
__LOCKSTEP_CHANGE(add_const, const _T)
__LOCKSTEP_CHANGE(add_pointer, remove_reference_t<_T>*)
__LOCKSTEP_CHANGE(underlying_type, __underlying_type(_T))
template <class _T> __device__ _T __decayed(_T);
__LOCKSTEP_CHANGE(decay, decltype(__lockstep_std::__decayed(declval<_T>())))
template <class _T, class _U> struct common_type : decay<decltype(true ? declval<_T>() : declval<_U>())> {};
template <class _T, class _U> using common_type_t = typename common_type<_T, _U>::type;

template <class, class> inline constexpr bool is_same_v = false;
template <class _T> inline constexpr bool is_same_v<_T, _T> = true;
template <class _T, class _U> struct is_same : bool_constant<is_same_v<_T, _U>> {};
template <class _T, class... _U> inline constexpr bool __is_one_of = (is_same_v<remove_cv_t<_T>, _U> || ...);

template <class _T, class _Char, class _Short, class _Int, class _Long, class _LongLong>
using __like = conditional_t<sizeof(_T) == 1, _Char, conditional_t<sizeof(_T) == 2, _Short,
               conditional_t<sizeof(_T) == 4, _Int,
               conditional_t<__is_one_of<_T, long, unsigned long>, _Long, _LongLong>>>>;
__LOCKSTEP_CHANGE(make_signed, __like<_T, signed char, short, int, long, long long>)
__LOCKSTEP_CHANGE(make_unsigned, __like<_T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)

#define __LOCKSTEP_TEST(name, ...) \
  template <class _T> inline constexpr bool name##_v = __VA_ARGS__; \
  template <class _T> struct name : bool_constant<name##_v<_T>> {};
__LOCKSTEP_TEST(is_void, __is_one_of<_T, void>)
__LOCKSTEP_TEST(is_floating_point, __is_one_of<_T, float, double, long double>)
__LOCKSTEP_TEST(is_unsigned, __is_one_of<_T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
__LOCKSTEP_TEST(is_signed, is_floating_point_v<_T> || __is_one_of<_T, char, signed char, short, int, long, long long>)
__LOCKSTEP_TEST(is_arithmetic, is_signed_v<_T> || is_unsigned_v<_T>)
__LOCKSTEP_TEST(is_integral, is_arithmetic_v<_T> && !is_floating_point_v<_T>)
__LOCKSTEP_TEST(is_const, !is_same_v<_T, remove_const_t<_T>>)
__LOCKSTEP_TEST(is_reference, !is_same_v<_T, remove_reference_t<_T>>)
__LOCKSTEP_TEST(is_pointer, !is_same_v<_T, remove_pointer_t<_T>>)
__LOCKSTEP_TEST(is_class, __is_class(_T))
__LOCKSTEP_TEST(is_empty, __is_empty(_T))
__LOCKSTEP_TEST(is_enum, __is_enum(_T))
__LOCKSTEP_TEST(is_standard_layout, __is_standard_layout(_T))
__LOCKSTEP_TEST(is_trivial, __is_trivial(_T))
__LOCKSTEP_TEST(is_trivially_copyable, __is_trivially_copyable(_T))
#undef __LOCKSTEP_TEST
#undef __LOCKSTEP_REMOVE
#undef __LOCKSTEP_CHANGE

template <class _T, class _U> inline constexpr bool is_base_of_v = __is_base_of(_T, _U);
template <class _T, class _U> struct is_base_of : bool_constant<is_base_of_v<_T, _U>> {};
template <class _T, class _U> inline constexpr bool is_convertible_v = __is_convertible_to(_T, _U);
template <class _T, class _U> struct is_convertible : bool_constant<is_convertible_v<_T, _U>> {};

}  // namespace __lockstep_std
// clang-format on
