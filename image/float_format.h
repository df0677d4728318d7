#pragma once

// IEEE-style binary floats of any size up to 64 bits, and correct rounding to them.

#include <algorithm>
#include <bit>
#include <cstdint>

namespace lockstep::image {

enum class Rounding : uint8_t { nearest_even, toward_zero, down, up, nearest_away };

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint64_t sign() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
  constexpr uint64_t smallest_normal() const { return uint64_t{1} << fraction_bits; }
  constexpr uint64_t one() const { return bias() * smallest_normal(); }
  constexpr uint64_t infinity() const { return sign() - smallest_normal(); }
  /// The NaN that NVIDIA's arithmetic makes: all bits but the sign.
  constexpr uint64_t canonical_nan() const { return sign() - 1; }

  constexpr uint64_t magnitude(uint64_t bits) const { return bits & (sign() - 1); }
  constexpr bool is_negative(uint64_t bits) const { return (bits & sign()) != 0; }
  constexpr bool is_finite(uint64_t bits) const { return magnitude(bits) < infinity(); }
  constexpr bool is_nan(uint64_t bits) const { return magnitude(bits) > infinity(); }

  /// A finite value is ±significand × 2^(exponent − fraction_bits).
  constexpr int exponent(uint64_t bits) const {
    return std::max(static_cast<int>(magnitude(bits) >> fraction_bits), 1) - bias();
  }
  constexpr uint64_t significand(uint64_t bits) const {
    return (bits & (smallest_normal() - 1)) | (magnitude(bits) >= smallest_normal() ? smallest_normal() : 0);
  }

  /// A subnormal becomes a zero of its sign.
  constexpr uint64_t flush(uint64_t bits) const {
    return magnitude(bits) < smallest_normal() ? bits & sign() : bits;
  }

  /// The bits of ±value × 2^scale.
  constexpr uint64_t round(bool negative, uint64_t value, int scale, Rounding rounding) const {
    const uint64_t sign_bit = negative ? sign() : 0;
    if (value == 0) return sign_bit;
    const int top = std::max(63 - std::countl_zero(value) + scale, 1 - bias());
    const int dropped = top - fraction_bits - scale;
    const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
    const bool nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
    if (top > bias()) return sign_bit | (nearest || outward ? infinity() : infinity() - 1);

    uint64_t kept = 0;
    if (dropped <= 0) {
      kept = value << -dropped;
    } else {
      constexpr uint64_t tie = uint64_t{1} << 63;
      const uint64_t rest = dropped <= 64 ? value << (64 - dropped) : 1;
      kept = dropped < 64 ? value >> dropped : 0;
      const bool tie_goes_up = rounding == Rounding::nearest_away || kept % 2 != 0;
      if (nearest ? rest > tie || (rest == tie && tie_goes_up) : outward && rest != 0) ++kept;
    }
    // The leading bit of `kept` completes the exponent field, and a carry out of it raises the exponent.
    return sign_bit | ((top + bias() - 1) * smallest_normal() + kept);
  }

  /// The bits of a value of another format. Every NaN becomes the canonical one.
  constexpr uint64_t convert(const FloatFormat& from, uint64_t bits, Rounding rounding) const {
    if (from.is_nan(bits)) return canonical_nan();
    if (!from.is_finite(bits)) return (from.is_negative(bits) ? sign() : 0) | infinity();
    return round(from.is_negative(bits), from.significand(bits), from.exponent(bits) - from.fraction_bits,
                 rounding);
  }

  /// The bits of a NaN of another format, with its sign and as much of its payload as fits.
  constexpr uint64_t carry_nan(const FloatFormat& from, uint64_t bits) const {
    const uint64_t payload = bits << (64 - from.fraction_bits) >> (64 - fraction_bits);
    return (from.is_negative(bits) ? sign() : 0) | infinity() | payload;
  }
};

inline constexpr FloatFormat f16{5, 10};
inline constexpr FloatFormat f32{8, 23};
inline constexpr FloatFormat f64{11, 52};

/// Exact; a NaN keeps its sign and payload.
constexpr float half_to_float(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t magnitude = half & 0x7fffU;
  if (magnitude < 0x400) {
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }
  const uint32_t rebias = magnitude < 0x7c00 ? f32.bias() - f16.bias() : 0xff - 0x1f;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

constexpr uint16_t to_half(double value, Rounding rounding = Rounding::nearest_even) {
  return static_cast<uint16_t>(f16.convert(f64, std::bit_cast<uint64_t>(value), rounding));
}

}  // namespace lockstep::image
