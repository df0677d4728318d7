#include "engine/cpu/instructions/tensor_core.h"

#include <algorithm>
#include <any>
#include <cfenv>

#include "engine/cpu/instructions/floats.h"
#include "engine/cpu/vectorized.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;

template <class T>
using Matrix = std::array<T, Fragment::most_elements>;

/// Every accumulator's rows are a multiple of this long, and that many elements are computed at once.
constexpr uint32_t strip = 8;
template <class T>
using Strip = std::array<T, strip>;

/// The row of B that the element of A at `row` and `k` multiplies.
uint32_t row_of_b(Warp& warp, const MatrixProduct& product, uint32_t row, uint32_t k) {
  if (product.metadata == no_slot) return k;
  // Two bits place each unit of A among four. A unit is two 4-bit elements, one element, or half a tf32.
  const uint32_t bits = bits_of(product.a.element);
  const uint32_t unit_bits = bits < 16 ? 8 : 16;
  const uint32_t unit = k * bits / unit_bits;
  const uint32_t first_lane = product.selector * (product.a.columns * bits / unit_bits / 8);
  // A word has eight units of two rows that lie eight apart, or if they are bytes, sixteen of one row.
  const uint32_t lane = unit_bits == 16 ? unit / 8 : unit / 16 * 2 + row / 8;
  const uint32_t field = unit_bits == 16 ? row / 8 * 8 + unit % 8 : unit % 16;
  const uint32_t choice = warp.narrow(product.metadata)[row % 8 * 4 + first_lane + lane] >> 2 * field & 3;
  return (unit / 2 * 4 + choice) * unit_bits / bits + (bits == 4 ? k % 2 : 0);
}

/// Bits kept below the largest exponent when terms are aligned.
constexpr int aligned_bits = 25;
constexpr int lowest_top = -133;
/// The exponent of a zero, low enough that no product with it is ever the largest.
constexpr int32_t no_exponent = -1000;

/// A number is significand × 2^exponent, where only a subnormal's significand is below 1. That of an infinity
/// or a NaN is itself.
struct Split {
  float significand;
  int32_t exponent;
};

template <const FloatFormat& format>
Split split(uint32_t bits) {
  constexpr uint32_t unit = format.smallest_normal();
  constexpr uint32_t sign = format.sign();
  const auto field = static_cast<int32_t>((bits & (sign - 1)) / unit);
  const auto whole = static_cast<int32_t>(bits % unit + (field == 0 ? 0 : unit));
  const uint32_t special = image::f32.infinity() | bits % unit;
  const uint32_t magnitude =
      field > 2 * format.bias() ? special : to_word(static_cast<float>(whole) * (1.0F / unit));
  return {from_word<float>(magnitude | ((bits & sign) != 0 ? 1U << 31 : 0)),
          whole == 0 ? no_exponent : std::max(field, 1) - format.bias()};
}

/// A or B.
struct Factors {
  std::array<float, 512> significands;
  std::array<int32_t, 512> exponents;

  Factors(Warp& warp, const Fragment& fragment) {
    Matrix<uint32_t> bits;
    fragment.gather(warp, bits.data());
    const size_t count = fragment.places.size();
    if (fragment.element == Element::e4m3 || fragment.element == Element::e5m2) {
      for (size_t i = 0; i < count; ++i)
        bits[i] =
            fragment.element == Element::e5m2 ? bits[i] << 8 : nearest<image::f16>(widen<e4m3>(bits[i]));
    }
    if (fragment.element == Element::bf16 || fragment.element == Element::tf32) {
      const uint32_t shift = 32 - bits_of(fragment.element);
      fill(count, [&](size_t i) {
        return split<tf32>(bits[i] << shift >> (image::f32.fraction_bits - tf32.fraction_bits));
      });
    } else {
      fill(count, [&](size_t i) { return split<image::f16>(bits[i]); });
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
  std::array<uint32_t, 16> in_a, in_b;
};

/// 2^exponent; below 2^-8 any value will do that leaves a term no whole part.
float alignment(int32_t exponent) {
  return from_word<float>((pick(exponent > -8, exponent, -8) + image::f32.bias())
                          << image::f32.fraction_bits);
}

int32_t whole_part(float term) {
  return static_cast<int32_t>(pick(std::abs(term) < 0x1p30F, term, 0.0F));
}

template <const FloatFormat& format>
uint32_t round_sum(double sum) {
  uint32_t bits = 0;
  if constexpr (&format == &image::f16) {
    bits = nearest<format>(sum);
  } else {
    const auto rounded = static_cast<float>(sum);
    const double magnitude = std::abs(sum);
    const bool grew = std::abs(double{rounded}) > pick(magnitude < 0x1p128, magnitude, HUGE_VAL);
    bits = pick<uint32_t>(std::isnan(rounded), format.canonical_nan(), to_word(rounded) - grew);
  }
  return pick(bits == uint32_t{format.sign()}, 0U, bits);
}

/// The exact products and the accumulator are cut towards zero on one grid, set by the largest exponent
/// among them, and added exactly. A product's exponent is the sum of its factors', without normalising.
template <const FloatFormat& format>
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

  // Each aligned product is below 2^27, so sixteen fit in a word. `rough` is finite unless a term is not.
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
    sums[n] = round_sum<format>(
        pick<double>(std::abs(rough[n]) < 0x1p30F, (products[n] + addend) * step, rough[n]));
  }
}

/// Adds the products to `sums`. Of 8-bit floats it takes two of each four at a time, as two sums of halves.
template <const FloatFormat& format>
void accumulate_all(Warp& warp, const MatrixProduct& product, uint32_t* sums) {
  const Factors a(warp, product.a);
  const Factors b(warp, product.b);
  const bool interleaved = bits_of(product.a.element) == 8;
  const uint32_t passes = interleaved || product.in_halves ? 2 : 1;
  Terms terms{product.a.columns / passes};
  for (uint32_t row = 0; row < product.a.rows; ++row) {
    for (uint32_t pass = 0; pass < passes; ++pass) {
      for (uint32_t i = 0; i < terms.count; ++i) {
        const uint32_t k = interleaved ? i / 2 * 4 + pass * 2 + i % 2 : pass * terms.count + i;
        terms.in_a[i] = row * product.a.columns + k;
        terms.in_b[i] = row_of_b(warp, product, row, k) * product.b.columns;
      }
      for (uint32_t column = 0; column < product.b.columns; column += strip)
        accumulate<format>(a, b, terms, column, sums + row * product.b.columns + column);
    }
  }
}

float value_of(Element element, uint32_t bits) {
  return element == Element::f16 ? widen<image::f16>(bits) : from_word<float>(bits);
}

uint32_t bits_for(Element element, float value) {
  return element == Element::f16 ? nearest<image::f16>(value) : to_word(canonical(value));
}

void multiply_floats(Warp& warp, const MatrixProduct& product) {
  const Element from = product.c.element;
  const Element to = product.d.element;
  const size_t count = product.c.places.size();
  Matrix<uint32_t> addends;
  Matrix<uint32_t> sums;
  // The products of 8-bit floats are summed from zero, and C is added afterwards.
  const bool add_afterwards = bits_of(product.a.element) == 8;
  product.c.gather(warp, add_afterwards ? addends.data() : sums.data());
  if (add_afterwards) std::fill_n(sums.begin(), count, 0);

  if (from == Element::f16 && to == Element::f16) {
    accumulate_all<image::f16>(warp, product, sums.data());
  } else {
    for (size_t i = 0; from == Element::f16 && i < count; ++i)
      sums[i] = bits_for(to, value_of(from, sums[i]));
    accumulate_all<image::f32>(warp, product, sums.data());
    for (size_t i = 0; to == Element::f16 && i < count; ++i) sums[i] = bits_for(to, value_of(from, sums[i]));
  }
  for (size_t i = 0; add_afterwards && i < count; ++i)
    sums[i] = bits_for(to, value_of(to, sums[i]) + value_of(to, addends[i]));
  product.d.scatter(warp, sums.data());
}

/// Each element of D is `element(c, term)`, where `term(k)` gives the bits of its kth pair of factors.
template <class Word, class Function>
void multiply_each(Warp& warp, const MatrixProduct& product, Function element) {
  Matrix<Word> a;
  Matrix<Word> b;
  Matrix<Word> c;
  product.a.gather(warp, a.data());
  product.b.gather(warp, b.data());
  product.c.gather(warp, c.data());
  const uint32_t depth = product.a.columns;
  const uint32_t columns = product.b.columns;
  const bool quad_pairs = product.a.rows == 32 && depth == 4;
  for (uint32_t row = 0; row < product.c.rows; ++row) {
    const uint32_t first_of_b = quad_pairs ? row / 8 * depth : 0;
    for (uint32_t column = 0; column < columns; ++column) {
      const auto term = [&](uint32_t k) {
        return std::pair{a[row * depth + k],
                         b[(first_of_b + row_of_b(warp, product, row, k)) * columns + column]};
      };
      c[row * columns + column] = element(c[row * columns + column], term);
    }
  }
  product.d.scatter(warp, c.data());
}

/// The tensor cores lack this shape, so the assembler calls a chain of f32 operations.
void multiply_quad_pairs(Warp& warp, const MatrixProduct& product) {
  multiply_each<uint32_t>(warp, product, [&](uint32_t addend, auto term) {
    const auto at = [&](uint32_t k) {
      return widen<image::f16>(term(k).first) * widen<image::f16>(term(k).second);
    };
    const float c = value_of(product.c.element, addend);
    if (product.d.element == Element::f16) return nearest<image::f16>(c + (at(0) + at(1)) + (at(2) + at(3)));
    return bits_for(Element::f32, 0 + at(0) + at(1) + at(2) + at(3) + c);
  });
}

void multiply_doubles(Warp& warp, const MatrixProduct& product) {
  std::fesetround(host_rounding(product.rounding));
  multiply_each<uint64_t>(warp, product, [&](uint64_t addend, auto term) {
    auto sum = from_word<double>(addend);
    for (uint32_t k = 0; k < product.a.columns; ++k) {
      const auto a = from_word<double>(term(k).first);
      const auto b = from_word<double>(term(k).second);
      sum = with_nan_of(std::fma(a, b, sum), b, sum, a);
    }
    return to_word(sum);
  });
  std::fesetround(FE_TONEAREST);
}

void multiply_integers(Warp& warp, const MatrixProduct& product) {
  const auto sign_of = [](Element element) {
    return element == Element::s8 ? 128 : element == Element::s4 ? 8 : 0;
  };
  const int64_t sign_of_a = sign_of(product.a.element);
  const int64_t sign_of_b = sign_of(product.b.element);
  const bool differing = product.combination == MatrixProduct::Combination::exclusive_or;
  multiply_each<uint32_t>(warp, product, [&](uint32_t addend, auto term) {
    int64_t sum = static_cast<int32_t>(addend);
    for (uint32_t k = 0; k < product.a.columns; ++k) {
      const auto [a, b] = term(k);
      sum += differing ? a ^ b : ((a ^ sign_of_a) - sign_of_a) * ((b ^ sign_of_b) - sign_of_b);
    }
    return static_cast<uint32_t>(product.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
  });
}

template <void (*Multiply)(Warp&, const MatrixProduct&)>
void run(Warp& warp, const Op& op) {
  const auto& product = std::any_cast<const MatrixProduct&>(warp.grid().program.details[op.count]);
  if (meet_whole_warp(warp, product.members)) Multiply(warp, product);
}

}  // namespace

void emit_product(Decoder& d, MatrixProduct product) {
  const Handler handler = product.d.element == Element::s32   ? run<multiply_integers>
                          : product.d.element == Element::f64 ? run<multiply_doubles>
                          : product.a.element == Element::f16 && product.a.columns == 4
                              ? run<multiply_quad_pairs>
                              : vectorized<run<multiply_floats>>();
  d.emit(Op{.run = handler, .count = d.add_detail(std::move(product))});
}

}  // namespace lockstep::engine::cpu
