#pragma once

// How Hopper's tensor cores add up products of floats. It is all inline, for vectorized() to cover it.

#include <algorithm>

#include "engine/cpu/instructions/fragments.h"
// Second, or GCC takes the names of the elements to shadow those of its formats.
#include "engine/cpu/instructions/floats.h"

namespace lockstep::engine::cpu {

template <class T>
using Matrix = std::array<T, Fragment::most_elements>;

/// Every accumulator's rows are a multiple of this long, and that many elements are computed at once.
constexpr uint32_t strip = 8;
template <class T>
using Strip = std::array<T, strip>;

/// Bits kept below the largest exponent when terms are aligned.
constexpr int usual_precision = 25;
constexpr int byte_precision = 13;  ///< Where the factors are 8-bit floats.
constexpr int lowest_top = -133;
/// The exponent of a zero, low enough that no product with it is ever the largest.
constexpr int32_t no_exponent = -1000;

/// A number is significand × 2^exponent, where only a subnormal's significand is below 1. That of an infinity
/// or a NaN is itself.
struct Split {
  float significand;
  int32_t exponent;
};

template <const image::FloatFormat& format>
Split split(uint32_t bits) {
  constexpr uint32_t unit = format.smallest_normal();
  constexpr uint32_t sign = format.sign();
  const auto field = static_cast<int32_t>((bits & (sign - 1)) / unit);
  const auto whole = static_cast<int32_t>(bits % unit + (field == 0 ? 0 : unit));
  const uint32_t special = image::f32.infinity() | bits % unit;
  const bool is_special = &format == &e4m3 ? (bits & (sign - 1)) == sign - 1 : field > 2 * format.bias();
  const uint32_t magnitude = is_special ? special : to_word(static_cast<float>(whole) * (1.0F / unit));
  return {from_word<float>(magnitude | ((bits & sign) != 0 ? 1U << 31 : 0)),
          whole == 0 ? no_exponent : std::max(field, 1) - format.bias()};
}

/// A or B.
struct Factors {
  std::array<float, 512> significands;
  std::array<int32_t, 512> exponents;

  /// `count` is a multiple of 32.
  Factors(Element element, const uint32_t* bits, size_t count) {
    if (element == Element::bf16 || element == Element::tf32) {
      const uint32_t shift = 32 - bits_of(element);
      fill(count, [&](size_t i) {
        return split<tf32>(bits[i] << shift >> (image::f32.fraction_bits - tf32.fraction_bits));
      });
    } else if (element == Element::e4m3) {
      fill(count, [&](size_t i) { return split<e4m3>(bits[i]); });
    } else {
      const uint32_t shift = 16 - bits_of(element);
      fill(count, [&](size_t i) { return split<image::f16>(bits[i] << shift); });
    }
  }

  template <class Element>
  void fill(size_t count, Element element) {
    for (size_t first = 0; first < count; first += warp_size) {
      for (size_t i = 0; i < warp_size; ++i) {
        const Split parts = element(first + i);
        significands[first + i] = parts.significand;
        exponents[first + i] = parts.exponent;
      }
    }
  }
};

/// The products of one sum: where each has its factor in A, and its row of B.
struct Terms {
  uint32_t count = 0;
  std::array<uint32_t, 32> in_a, in_b;
};

/// 2^exponent; below 2^-8 any value will do that leaves a term no whole part.
inline float alignment(int32_t exponent) {
  return from_word<float>((pick(exponent > -8, exponent, -8) + image::f32.bias())
                          << image::f32.fraction_bits);
}

inline int32_t whole_part(float term) {
  return static_cast<int32_t>(pick(std::abs(term) < 0x1p30F, term, 0.0F));
}

template <const image::FloatFormat& format, int aligned_bits>
uint32_t round_sum(double sum) {
  uint32_t bits = 0;
  if constexpr (&format == &image::f16) {
    bits = nearest<format>(sum);
  } else {
    const auto rounded = static_cast<float>(sum);
    const double magnitude = std::abs(sum);
    const bool grew = std::abs(double{rounded}) > pick(magnitude < 0x1p128, magnitude, HUGE_VAL);
    constexpr uint32_t kept = UINT32_MAX << std::max(format.fraction_bits - aligned_bits, 0);
    bits = pick<uint32_t>(std::isnan(rounded), format.canonical_nan(), (to_word(rounded) - grew) & kept);
  }
  return pick(bits == uint32_t{format.sign()}, 0U, bits);
}

/// The exact products and the accumulator are cut towards zero on one grid, set by the largest exponent
/// among them, and added exactly. A product's exponent is the sum of its factors', without normalising.
template <const image::FloatFormat& format, int aligned_bits = usual_precision>
void accumulate(const Factors& a, const Factors& b, const Terms& terms, uint32_t column, uint32_t* sums) {
  Strip<float> addends;
  Strip<int32_t> exponents;
  Strip<int32_t> top;
  for (uint32_t n = 0; n < strip; ++n) {
    const Split parts = split<format>(sums[n]);
    addends[n] = parts.significand;
    exponents[n] = parts.exponent;
    top[n] = std::max(parts.exponent, lowest_top);
  }
  for (uint32_t k = 0; k < terms.count; ++k) {
    const int32_t exponent = a.exponents[terms.in_a[k]];
    const int32_t* others = &b.exponents[terms.in_b[k] + column];
    for (uint32_t n = 0; n < strip; ++n) top[n] = std::max(top[n], exponent + others[n]);
  }

  // Each aligned product is below 2^27, so sixteen fit in a word; only coarser ones are more.
  // `rough` is finite unless a term is not.
  Strip<int32_t> products{};
  Strip<float> rough = addends;
  for (uint32_t k = 0; k < terms.count; ++k) {
    const float significand = a.significands[terms.in_a[k]];
    const int32_t exponent = a.exponents[terms.in_a[k]] + aligned_bits;
    const float* significands = &b.significands[terms.in_b[k] + column];
    const int32_t* others = &b.exponents[terms.in_b[k] + column];
    for (uint32_t n = 0; n < strip; ++n) {
      const float product = significand * significands[n];
      rough[n] += product;
      products[n] += whole_part(product * alignment(exponent + others[n] - top[n]));
    }
  }
  for (uint32_t n = 0; n < strip; ++n) {
    const double addend = whole_part(addends[n] * alignment(exponents[n] + aligned_bits - top[n]));
    const auto step = from_word<double>(static_cast<uint64_t>(top[n] - aligned_bits + image::f64.bias())
                                        << image::f64.fraction_bits);
    sums[n] = round_sum<format, aligned_bits>(
        pick<double>(std::abs(rough[n]) < 0x1p30F, (products[n] + addend) * step, rough[n]));
  }
}

}  // namespace lockstep::engine::cpu
