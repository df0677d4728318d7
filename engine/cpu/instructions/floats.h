#pragma once

// What the instructions on floats share. A single half is treated as a pair whose upper one is junk.

#include <bit>
#include <cmath>
#include <limits>

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

template <class T>
constexpr image::FloatFormat format_of = is_wide<T> ? image::f64 : image::f32;

constexpr uint64_t quiet_bit = image::f64.smallest_normal() / 2;
/// What an operation on doubles gives when it makes a NaN of numbers.
constexpr uint64_t invalid_double = 0xfff8'0000'0000'0000;

inline constexpr image::FloatFormat bf16{8, 7};
inline constexpr image::FloatFormat tf32{8, 10};
inline constexpr image::FloatFormat e5m2{5, 2};
/// Unlike an IEEE format, e4m3 has numbers in its top exponent, no infinity, and only the canonical NaN.
inline constexpr image::FloatFormat e4m3{4, 3};

inline bool is_bfloat(Type type) {
  return type == types::bf16 || type == types::bf16x2;
}

/// True for f16 and bf16, single or in a pair.
inline bool is_half(Type type) {
  return type == types::f16 || type == types::f16x2 || is_bfloat(type);
}

/// Calls `body.operator()<format>()` with the format of a half.
template <class Body>
auto with_half(Type type, Body body) {
  return is_bfloat(type) ? body.template operator()<bf16>() : body.template operator()<image::f16>();
}

/// `?:` in a form that no compiler turns into a branch, which would keep a loop from vectorising.
template <class T>
T pick(bool first, T a, T b) {
  const Word<T> mask = -static_cast<Word<T>>(first);
  return from_word<T>((to_word(a) & mask) | (to_word(b) & ~mask));
}

/// The value of the 8-bit or 16-bit float in the low bits.
template <const image::FloatFormat& format>
float widen(uint32_t bits) {
  if constexpr (&format == &bf16) {
    return from_word<float>(bits << 16);
  } else {
    constexpr uint32_t sign = format.sign();
    constexpr uint32_t unit = format.smallest_normal();
    constexpr uint32_t first_special = &format == &e4m3 ? format.canonical_nan() : format.infinity();
    constexpr uint32_t rebias = (image::f32.bias() - format.bias()) << image::f32.fraction_bits;
    constexpr uint32_t infinity = image::f32.infinity();
    const uint32_t magnitude = bits & (sign - 1);
    const uint32_t normal = (magnitude << (image::f32.fraction_bits - format.fraction_bits)) + rebias;
    const float subnormal =
        static_cast<float>(static_cast<int32_t>(magnitude)) * (2.0F / unit / (1 << format.bias()));
    const uint32_t word =
        pick(magnitude < unit, to_word(subnormal), normal) | pick(magnitude >= first_special, infinity, 0U);
    return from_word<float>(word | (bits & sign) * ((1U << 31) / sign));
  }
}

/// The bits of the nearest float of 8 or 16 bits, ties to even. Magnitudes stop at `limit`, by default where
/// infinity begins.
template <const image::FloatFormat& format, class T>
uint32_t nearest(T value, T limit = from_word<T>((format_of<T>.bias() + format.bias() + 1) *
                                                 format_of<T>.smallest_normal())) {
  using Bits = Word<T>;
  constexpr image::FloatFormat from = format_of<T>;
  static_assert(from.exponent_bits > format.exponent_bits);
  constexpr int dropped = from.fraction_bits - format.fraction_bits;
  constexpr T smallest_normal =
      std::bit_cast<T>(static_cast<Bits>((from.bias() - format.bias() + 1) * from.smallest_normal()));
  const T magnitude = pick(std::abs(value) < limit, std::abs(value), limit);
  const Bits binade = to_word(pick(magnitude > smallest_normal, magnitude, smallest_normal)) &
                      static_cast<Bits>(from.infinity());
  // The last place of this number is the result's, so adding it rounds.
  const Bits rounder = binade + (Bits{dropped} << from.fraction_bits);
  const Bits steps = to_word(magnitude + from_word<T>(rounder)) - rounder;
  const Bits sign = to_word(value) >> (from.exponent_bits + from.fraction_bits)
                                          << (format.exponent_bits + format.fraction_bits);
  const Bits bits = sign | (((binade - to_word(smallest_normal)) >> dropped) + steps);
  return static_cast<uint32_t>(pick<Bits>(std::isnan(value), format.canonical_nan(), bits));
}

/// A type that holds any sum or product of two such halves well enough to round it again.
template <const image::FloatFormat& format>
using Wider = std::conditional_t<&format == &bf16, double, float>;

/// Calls `function` with the low halves of the words, then with the high ones, and packs the results.
template <class Function, class... Words>
uint32_t on_halves(Function function, Words... words) {
  const auto low = static_cast<uint16_t>(function(static_cast<uint16_t>(words)...));
  const auto high = static_cast<uint16_t>(function(static_cast<uint16_t>(words >> 16)...));
  return low | uint32_t{high} << 16;
}

/// The NaN that an operation on floats gives, 0x7fffffff, whatever NaN the host made.
inline float canonical(float value) {
  // In bits, since Clang 22 drops a choice of floats after a square root, as if all NaNs were one.
  // NOLINTNEXTLINE(misc-redundant-expression)
  const uint32_t ones_if_nan = value == value ? 0 : ~0U;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) | ones_if_nan) ^ (ones_if_nan << 31));
}

/// On doubles a NaN operand is handed on, made quiet. The first of `operands` that is one wins.
template <class... Doubles>
double with_nan_of(double result, Doubles... operands) {
  if (!std::isnan(result)) return result;
  for (const double operand : {operands...}) {
    if (std::isnan(operand)) return from_word<double>(to_word(operand) | quiet_bit);
  }
  return from_word<double>(invalid_double);
}

/// The matching FE_* mode of <cfenv>.
int host_rounding(image::Rounding rounding);

/// .ftz also flushes a result that only the coarse steps of subnormals would round up to a normal. This is
/// the least magnitude of an exact result that it may keep, as a wide constant.
Value underflow_threshold(Decoder& d, const image::FloatFormat& format, image::Rounding rounding);

/// The bits of an f32 result under .ftz.
inline uint32_t flushed_result(uint32_t bits, double exact, double threshold) {
  const uint32_t zero = bits & image::f32.sign();
  return pick(std::abs(exact) < threshold, zero,
              pick((bits & uint32_t{image::f32.infinity()}) == 0, zero, bits));
}

/// Writes the product that ends a `mul` or an approximate division, or hands its factors to the sums that
/// the assembler fuses it into.
void write_product(Decoder& d, Value left, Value right, Type type, bool ftz);

/// .ftz: subnormals become zeros of their sign. Doubles are never flushed.
Value flush(Decoder& d, Value value, Type type);
/// .sat: clamps to [+0, 1], and NaN becomes 0.
Value saturate(Decoder& d, Value value, Type type);
/// .relu, on halves: what has a sign becomes +0.
Value rectify(Decoder& d, Value value, Type type);

}  // namespace lockstep::engine::cpu
