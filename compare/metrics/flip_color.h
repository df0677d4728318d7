#pragma once

// FLIP's arithmetic on one pixel. It has no branches and calls no library, so loops over it vectorise, and
// give the same bits on every processor.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace lockstep::compare::color {

using Triple = std::array<float, 3>;
using Matrix = std::array<Triple, 3>;

inline float clamped(float value, float low, float high) {
  const float raised = value > low ? value : low;
  return raised < high ? raised : high;
}

/// For a positive normal number; within 2e-7 plus the rounding of the result.
inline float log2(float value) {
  const int32_t exponent = (std::bit_cast<int32_t>(value) - std::bit_cast<int32_t>(0.70710678F)) >> 23;
  const auto mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(value) - exponent * (1 << 23));
  const float t = (mantissa - 1) / (mantissa + 1);
  const float u = t * t;
  return static_cast<float>(exponent) +
         t * 2.88539008F * (1 + u * (1.0F / 3 + u * (1.0F / 5 + u * (1.0F / 7))));
}

/// For a result that is a normal number; within 3e-7 of it, relatively.
inline float exp2(float value) {
  constexpr float rounder = 0x1.8p23F;
  const float shifted = value + rounder;
  const float x = (value - (shifted - rounder)) * 0.69314718F;
  const float series =
      1 + x * (1 + x * (0.5F + x * (1.0F / 6 + x * (1.0F / 24 + x * (1.0F / 120 + x * (1.0F / 720))))));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(series) + (std::bit_cast<uint32_t>(shifted) << 23));
}

/// A base below 1e-12 counts as 0.
inline float power(float base, float exponent) {
  constexpr float least = 1e-12F;
  const float result = exp2(exponent * log2(base > least ? base : least));
  return base > least ? result : 0;
}

/// For a positive normal number. Newton's method on the reciprocal root needs no division.
inline float cube_root(float value) {
  const auto third_of_bits =
      static_cast<int32_t>(static_cast<float>(std::bit_cast<int32_t>(value)) * (1.0F / 3));
  auto reciprocal = std::bit_cast<float>(0x54a21d2a - third_of_bits);
  const float third = value * (1.0F / 3);
  const auto refine = [third](float r) { return r * (4.0F / 3 - (third * r) * (r * r)); };
  reciprocal = refine(refine(refine(reciprocal)));
  return value * reciprocal * reciprocal;
}

inline float srgb_to_linear(float value) {
  const float curved = power((value + 0.055F) * (1 / 1.055F), 2.4F);
  return value <= 0.04045F ? value * (1 / 12.92F) : curved;
}

/// Narkowicz's fit of the ACES curve, at 0.6 of its exposure: (ax² + bx) / (cx² + dx + e).
struct Aces {
  static constexpr float a = 0.6F * 0.6F * 2.51F;
  static constexpr float b = 0.6F * 0.03F;
  static constexpr float c = 0.6F * 0.6F * 2.43F;
  static constexpr float d = 0.6F * 0.59F;
  static constexpr float e = 0.14F;

  /// The floor is far below anything visible, and keeps slow subnormals out of the filters.
  static float map(float value) {
    const float x = clamped(value, 1e-9F, 1e4F);
    return clamped(x * (a * x + b) / (x * (c * x + d) + e), 0, 1);
  }

  static double inverse(double mapped) {
    const double p = a - mapped * c;
    const double q = b - mapped * d;
    return (std::sqrt(q * q + 4 * p * mapped * e) - q) / (2 * p);
  }
};

constexpr float dot(const Triple& a, const Triple& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

constexpr Triple times(const Matrix& matrix, const Triple& v) {
  return {dot(matrix[0], v), dot(matrix[1], v), dot(matrix[2], v)};
}

constexpr Matrix inverse(const Matrix& m) {
  const auto cofactor = [&](size_t r, size_t c) {
    return double{m[(r + 1) % 3][(c + 1) % 3]} * m[(r + 2) % 3][(c + 2) % 3] -
           double{m[(r + 1) % 3][(c + 2) % 3]} * m[(r + 2) % 3][(c + 1) % 3];
  };
  const double determinant = m[0][0] * cofactor(0, 0) + m[0][1] * cofactor(0, 1) + m[0][2] * cofactor(0, 2);
  Matrix result{};
  for (size_t i = 0; i < 9; ++i)
    result[i / 3][i % 3] = static_cast<float>(cofactor(i % 3, i / 3) / determinant);
  return result;
}

/// Linear sRGB to CIE XYZ, each over that of D65 white.
inline constexpr Matrix rgb_to_xyz{
    {{0.41238656F / 0.95042854F, 0.35759149F / 0.95042854F, 0.18045049F / 0.95042854F},
     {0.21263682F, 0.71518298F, 0.07218020F},
     {0.01933062F / 1.08890037F, 0.11919716F / 1.08890037F, 0.95037259F / 1.08890037F}}};
inline constexpr Matrix xyz_to_rgb = inverse(rgb_to_xyz);

/// YyCxCz without its scales and offset, which pass through a normalised filter unchanged.
inline Triple to_opponent(const Triple& rgb) {
  const Triple xyz = times(rgb_to_xyz, rgb);
  return {xyz[1], xyz[0] - xyz[1], xyz[1] - xyz[2]};
}

/// Clamped to the RGB cube.
inline Triple from_opponent(float y, float cx, float cz) {
  const Triple rgb = times(xyz_to_rgb, {y + cx, y, y - cz});
  return {clamped(rgb[0], 0, 1), clamped(rgb[1], 0, 1), clamped(rgb[2], 0, 1)};
}

inline float lab_curve(float value) {
  constexpr float delta = 6.0F / 29;
  constexpr float knee = delta * delta * delta;
  const float root = cube_root(value > knee ? value : knee);
  return value > knee ? root : value * (1 / (3 * delta * delta)) + 4.0F / 29;
}

/// CIELAB with Hunt's effect: chroma fades with lightness.
inline Triple to_hunt_lab(const Triple& rgb) {
  const Triple xyz = times(rgb_to_xyz, rgb);
  const float y = lab_curve(xyz[1]);
  const float lightness = 116 * y - 16;
  return {lightness, 5 * lightness * (lab_curve(xyz[0]) - y), 2 * lightness * (y - lab_curve(xyz[2]))};
}

inline float length(float x, float y) {
  return std::sqrt(x * x + y * y);
}

/// The HyAB distance, compressed.
inline float distance(const Triple& p, const Triple& q) {
  return power(std::abs(p[0] - q[0]) + length(p[1] - q[1], p[2] - q[2]), 0.7F);
}

}  // namespace lockstep::compare::color
