// Quadratic interpolation in tables. The envytools project described the method for an early NVIDIA GPU; the
// coefficients, and the rules for roots, tanh and doubles, were measured on an H100.

#include "engine/cpu/instructions/special_functions.h"

#include <cmath>
#include <limits>

#include "engine/cpu/instructions/special_function_tables.h"
#include "engine/cpu/lanewise.h"
#include "image/float_format.h"

namespace lockstep::engine::cpu::special {
namespace {

using image::f32;
using image::FloatFormat;

constexpr uint32_t offset_bits = 17;
constexpr uint32_t fraction_mask = f32.smallest_normal() - 1;
constexpr FloatFormat upper_word{11, 20};

/// offset² / 2^19, from a multiplier that lacks its low 18 columns.
int64_t truncated_square(uint32_t offset) {
  uint32_t sum = 0;
  for (uint32_t bit = 0; bit < offset_bits; ++bit) sum += (offset >> bit & 1) * (offset >> (18 - bit));
  return sum >> 1;
}

/// The low `bits` of `position` are the offset in a segment, and the rest is its number.
template <size_t Size>
int64_t interpolate(const tables::Table<Size>& table, uint32_t position, uint32_t bits = offset_bits) {
  const auto& [constant, linear, square] = table.segments[position >> bits];
  const uint32_t offset = position & ((1U << bits) - 1);
  return (int64_t{constant} << table.constant_shift) + table.bias + int64_t{linear} * offset +
         square * truncated_square(offset << (offset_bits - bits));
}

/// ±value × 2^scale, cut towards zero.
uint32_t cut(const FloatFormat& format, bool negative, int64_t value, int scale) {
  return format.flush(format.round(negative, value, scale, image::Rounding::toward_zero));
}

/// The fraction in 23 bits.
uint32_t fraction_of(const FloatFormat& format, uint32_t x) {
  return x << (f32.fraction_bits - format.fraction_bits) & fraction_mask;
}

/// The same, after a bit that is set in [2, 4) and its multiples by 4.
uint32_t root_position(const FloatFormat& format, uint32_t x) {
  return (format.exponent(x) & 1) << f32.fraction_bits | fraction_of(format, x);
}

bool is_zero(const FloatFormat& format, uint32_t x) {
  return format.magnitude(x) < format.smallest_normal();
}

uint32_t reciprocal_in(const FloatFormat& format, uint32_t x) {
  if (format.is_nan(x)) return format.canonical_nan();
  if (is_zero(format, x)) return format.flush(x) | format.infinity();
  if (!format.is_finite(x)) return x & format.sign();
  const int64_t value = interpolate(tables::reciprocal, fraction_of(format, x), 16);
  return cut(format, format.is_negative(x), value, -39 - format.exponent(x));
}

uint32_t reciprocal_root_in(const FloatFormat& format, uint32_t x) {
  if (is_zero(format, x)) return format.flush(x) | format.infinity();
  if (x > format.infinity()) return format.canonical_nan();
  if (x == format.infinity()) return 0;
  const uint32_t position = root_position(format, x);
  const int64_t value = position == 0 ? int64_t{1} << 40 : interpolate(tables::reciprocal_root, position);
  return cut(format, false, value, -40 - (format.exponent(x) >> 1));
}

/// |x| × 2^fraction_bits, cut to a whole number, modulo 2^32.
uint32_t fixed_point(uint32_t x, int fraction_bits) {
  const int shift = f32.exponent(x) - f32.fraction_bits + fraction_bits;
  if (std::abs(shift) >= 32) return 0;
  return shift < 0 ? f32.significand(x) >> -shift : f32.significand(x) << shift;
}

float not_a_number() {
  return from_word<float>(f32.canonical_nan());
}

float sine_from_quadrant(float turns, uint32_t quadrant, bool negative) {
  if (!std::isfinite(turns)) return not_a_number();
  const uint32_t angle = fixed_point(to_word(turns), 25);
  quadrant += angle >> f32.fraction_bits;
  const int64_t value = interpolate(tables::sine, (quadrant % 2 == 0 ? angle : ~angle) & fraction_mask);
  return from_word<float>(cut(f32, negative != ((quadrant & 2) != 0), value, -37));
}

double on_upper_word(uint32_t (*function)(const FloatFormat&, uint32_t), double x) {
  return std::bit_cast<double>(uint64_t{function(upper_word, std::bit_cast<uint64_t>(x) >> 32)} << 32);
}

}  // namespace

float reciprocal(float x) {
  return from_word<float>(reciprocal_in(f32, to_word(x)));
}

double reciprocal(double x) {
  return on_upper_word(reciprocal_in, x);
}

float reciprocal_root(float x) {
  return from_word<float>(reciprocal_root_in(f32, to_word(x)));
}

double reciprocal_root(double x) {
  return on_upper_word(reciprocal_root_in, x);
}

float root(float x) {
  const uint32_t bits = to_word(x);
  if (is_zero(f32, bits) || bits == f32.infinity()) return from_word<float>(f32.flush(bits));
  if (bits > f32.infinity()) return not_a_number();
  const int64_t value = interpolate(tables::root, root_position(f32, bits));
  return from_word<float>(cut(f32, false, value, -40 + (f32.exponent(bits) >> 1)));
}

float exponential(float x) {
  if (std::isnan(x)) return not_a_number();
  if (std::abs(x) >= 128) return x < 0 ? 0 : std::numeric_limits<float>::infinity();
  auto power = static_cast<int32_t>(fixed_point(to_word(x), f32.fraction_bits));
  if (x < 0) power = (power & fraction_mask) == 0 ? -power : ~power;
  const int64_t value = interpolate(tables::exponential, power & fraction_mask);
  return from_word<float>(cut(f32, false, value, -38 + (power >> f32.fraction_bits)));
}

float logarithm(float x) {
  const uint32_t bits = to_word(x);
  if (is_zero(f32, bits)) return -std::numeric_limits<float>::infinity();
  if (bits >= f32.infinity()) return bits == f32.infinity() ? x : not_a_number();
  if (x == 1) return 0;
  const int64_t value =
      (int64_t{f32.exponent(bits)} << 36) + (interpolate(tables::logarithm, bits & fraction_mask) >> 2);
  return from_word<float>(cut(f32, value < 0, value < 0 ? ~value : value, -36));
}

float sine(float turns) {
  return sine_from_quadrant(turns, 0, std::signbit(turns));
}

float cosine(float turns) {
  return sine_from_quadrant(turns, 1, false);
}

float hyperbolic_tangent(float x) {
  // Each binade from 2^-8 on has 2^segment_bits segments.
  struct Binade {
    uint32_t first_segment, segment_bits;
  };
  static constexpr std::array<Binade, 11> binades{
      {{0, 0}, {1, 0}, {2, 0}, {3, 1}, {5, 1}, {7, 2}, {11, 2}, {15, 2}, {19, 3}, {27, 4}, {43, 3}}};
  if (std::isnan(x)) return not_a_number();
  const int exponent = f32.exponent(to_word(x));
  if (exponent < -8) return x;
  if (exponent > 2) return std::copysign(1.0F, x);
  const auto [first_segment, segment_bits] = binades[exponent + 8];
  const uint32_t position = fraction_of(f32, to_word(x)) >> (f32.fraction_bits - offset_bits - segment_bits);
  const int64_t value = interpolate(tables::hyperbolic_tangent, (first_segment << offset_bits) + position);
  return from_word<float>(cut(f32, x < 0, value, -39 + std::min(exponent + 1, 0)));
}

}  // namespace lockstep::engine::cpu::special
