#pragma once

// What the instructions on floats share. A single half is treated as a pair whose upper one is junk.

#include <cmath>

#include "engine/cpu/decoder.h"

namespace lockstep::engine::cpu {

template <class T>
constexpr image::FloatFormat format_of = is_wide<T> ? image::f64 : image::f32;

constexpr uint64_t quiet_bit = image::f64.smallest_normal() / 2;
/// What an operation on doubles gives when it makes a NaN of numbers.
constexpr uint64_t invalid_double = 0xfff8'0000'0000'0000;

inline bool is_half(Type type) {
  return type == types::f16 || type == types::f16x2;
}

/// Calls `function` with the low halves of the words, then with the high ones, and packs the results.
template <class Function, class... Words>
uint32_t on_halves(Function function, Words... words) {
  const auto low = static_cast<uint16_t>(function(static_cast<uint16_t>(words)...));
  const auto high = static_cast<uint16_t>(function(static_cast<uint16_t>(words >> 16)...));
  return low | uint32_t{high} << 16;
}

/// The NaN that an operation on floats gives, whatever NaN the host made.
inline float canonical(float value) {
  return value == value ? value : from_word<float>(image::f32.canonical_nan());
}

/// .ftz also flushes a result that only the coarse steps of subnormals would round up to a normal.
template <const image::FloatFormat& format>
bool underflows(double exact, image::Rounding rounding) {
  constexpr image::FloatFormat unbounded{image::f64.exponent_bits, format.fraction_bits};
  return unbounded.exponent(unbounded.convert(image::f64, to_word(exact), rounding)) <= -format.bias();
}

Type take_float_type(Decoder& d);

/// .ftz: subnormals become zeros of their sign. Doubles are never flushed.
Value flush(Decoder& d, Value value, Type type);
/// .sat: clamps to [+0, 1], and NaN becomes 0.
Value saturate(Decoder& d, Value value, Type type);
/// .relu, on halves: what has a sign becomes +0.
Value rectify(Decoder& d, Value value, Type type);

}  // namespace lockstep::engine::cpu
