// The compiled part of fmt, which the interposer cannot take from a shared library. As headers alone, every
// source would compile it again.

#include <fmt/format-inl.h>

// fmt declares these as compiled elsewhere.
namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
}  // namespace fmt::detail
