#pragma once

// The few traits that the other headers need, apart from `std`.

namespace __lockstep {

template <bool>
struct when {};
template <>
struct when<true> {
  using type = int;
};

template <class _T, class _U>
constexpr bool is_same = false;
template <class _T>
constexpr bool is_same<_T, _T> = true;

template <class _T, class... _U>
constexpr bool is_one_of = (is_same<_T, _U> || ...);

template <class _T>
constexpr bool is_real = is_one_of<_T, float, double>;

template <class _T>
constexpr bool is_number = is_real<_T> || __is_enum(_T) ||
                           is_one_of<_T, bool, char, signed char, unsigned char, short, unsigned short, int,
                                     unsigned, long, unsigned long, long long, unsigned long long>;

/// Whether these are numbers that are not all floats, nor all doubles.
template <class _T, class... _U>
constexpr bool is_mixed = (is_number<_T> && ... && is_number<_U>)&&!(is_real<_T> && ... && is_same<_T, _U>);

}  // namespace __lockstep

/// As a template's parameter, removes it from the overloads unless the condition holds.
#define __LOCKSTEP_IF(...) typename __lockstep::when<(__VA_ARGS__)>::type = 0
