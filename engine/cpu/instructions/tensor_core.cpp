#include "engine/cpu/instructions/tensor_core.h"

#include <algorithm>
#include <any>
#include <cfenv>

#include "engine/cpu/instructions/accumulation.h"
#include "engine/cpu/vectorized.h"

namespace lockstep::engine::cpu {
namespace {

using image::FloatFormat;

/// The assembler widens 8-bit floats to f16.
Factors factors_of(Warp& warp, const Fragment& fragment) {
  Matrix<uint32_t> bits;
  fragment.gather(warp, bits.data());
  const size_t count = fragment.places.size();
  if (bits_of(fragment.element) != 8) return {fragment.element, bits.data(), count};
  for (size_t i = 0; i < count; ++i)
    bits[i] = fragment.element == Element::e5m2 ? bits[i] << 8 : nearest<image::f16>(widen<e4m3>(bits[i]));
  return {Element::f16, bits.data(), count};
}

/// Adds the products to `sums`. Of 8-bit floats it takes two of each four at a time, as two sums of halves.
template <const FloatFormat& format>
void accumulate_all(Warp& warp, const MatrixProduct& product, uint32_t* sums) {
  const Factors a = factors_of(warp, product.a);
  const Factors b = factors_of(warp, product.b);
  const bool interleaved = bits_of(product.a.element) == 8;
  const uint32_t passes = interleaved || product.in_halves ? 2 : 1;
  Terms terms{product.a.columns / passes};
  for (uint32_t row = 0; row < product.a.rows; ++row) {
    for (uint32_t pass = 0; pass < passes; ++pass) {
      for (uint32_t i = 0; i < terms.count; ++i) {
        const uint32_t k = interleaved ? i / 2 * 4 + pass * 2 + i % 2 : pass * terms.count + i;
        terms.in_a[i] = row * product.a.columns + k;
        terms.in_b[i] = product.sparsity.row_of_b(warp, product.a, row, k) * product.b.columns;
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
        return std::pair{
            a[row * depth + k],
            b[(first_of_b + product.sparsity.row_of_b(warp, product.a, row, k)) * columns + column]};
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
