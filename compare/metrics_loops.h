#pragma once

// The inner loops of the plain metrics. Each is written so that a compiler vectorises it: no branches,
// counters as narrow as the data, and maxima of floats taken on their bits.

#include <algorithm>
#include <array>
#include <cmath>

#include "compare/metrics.h"
#include "image/element_codec.h"

namespace lockstep::compare::loops {

/// Holds the length of a block, and is no wider than it must be.
template <class Word>
using Counter = std::conditional_t<sizeof(Word) == 1, uint16_t, Word>;

/// Orders as a float that is not negative does.
template <class Real>
using Ordered = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

template <class Word>
Word word_at(const uint8_t* words, size_t index) {
  return load<Word>(words + index * sizeof(Word));
}

/// Non-finite magnitudes are the largest.
template <class Codec, class Word = typename Codec::Word>
Word largest_magnitude(const uint8_t* words, size_t count) {
  Word largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, Codec::magnitude(word_at<Word>(words, i)));
  return largest;
}

template <class Word>
void copy_kept(const uint8_t* words, const uint8_t* keep, size_t count, uint8_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    store(out + i * sizeof(Word), image::choose<Word>(keep[i] != 0, word_at<Word>(words, i), 0));
  }
}

template <class Word>
void flag_differing(const uint8_t* golden, const uint8_t* actual, size_t count, uint8_t* __restrict flags) {
  for (size_t i = 0; i < count; ++i) flags[i] = word_at<Word>(golden, i) != word_at<Word>(actual, i);
}

template <class Codec, class Word = typename Codec::Word>
void flag_finite(const uint8_t* words, size_t count, uint8_t* __restrict flags) {
  for (size_t i = 0; i < count; ++i) flags[i] = Codec::is_finite(word_at<Word>(words, i));
}

template <class Codec, class Word = typename Codec::Word>
bool is_non_finite_mismatch(Word golden, Word actual) {
  const bool both_finite = Codec::is_finite(golden) & Codec::is_finite(actual);
  const bool both_nan = Codec::is_nan(golden) & Codec::is_nan(actual);
  return (golden != actual) & !both_finite & !both_nan;
}

/// Also flags the pairs that are finite on both sides.
template <class Codec, class Word = typename Codec::Word>
NonFinite count_non_finite(const uint8_t* golden, const uint8_t* actual, size_t count,
                           uint8_t* __restrict finite) {
  Counter<Word> in_golden = 0;
  Counter<Word> in_actual = 0;
  Counter<Word> in_both = 0;
  Counter<Word> mismatched = 0;
  for (size_t i = 0; i < count; ++i) {
    const Word expected = word_at<Word>(golden, i);
    const Word found = word_at<Word>(actual, i);
    const bool golden_is = !Codec::is_finite(expected);
    const bool actual_is = !Codec::is_finite(found);
    in_golden += golden_is;
    in_actual += actual_is;
    in_both += golden_is & actual_is;
    mismatched += is_non_finite_mismatch<Codec>(expected, found);
    finite[i] = !(golden_is | actual_is);
  }
  const uint64_t introduced = in_actual - in_both;
  const uint64_t lost = in_golden - in_both;
  return {in_golden, in_actual, introduced, lost, mismatched - introduced - lost};
}

template <class Codec, class Word = typename Codec::Word>
void find_steps(const uint8_t* golden, const uint8_t* actual, size_t count, Word* __restrict steps) {
  for (size_t i = 0; i < count; ++i) {
    const Word expected = Codec::rank(word_at<Word>(golden, i));
    const Word found = Codec::rank(word_at<Word>(actual, i));
    steps[i] = std::max(expected, found) - std::min(expected, found);
  }
}

template <class Word>
Word largest(const Word* values, size_t count) {
  Word most = 0;
  for (size_t i = 0; i < count; ++i) most = std::max(most, values[i]);
  return most;
}

template <class Value, class Count>
size_t count_over(const Value* values, size_t count, Value limit) {
  Count over = 0;
  for (size_t i = 0; i < count; ++i) over += values[i] > limit;
  return over;
}

template <class Real>
struct Largest {
  Real absolute;
  Real relative;
};

/// All values are finite. Absolute errors are in the codec's units.
template <class Codec, class Word = typename Codec::Word, class Real = typename Codec::Real>
Largest<Real> find_errors(const uint8_t* golden, const uint8_t* actual, const Word* steps, size_t count,
                          Real* __restrict absolute, Real* __restrict relative) {
  Ordered<Real> most_absolute = 0;
  Ordered<Real> most_relative = 0;
  for (size_t i = 0; i < count; ++i) {
    const Real expected = Codec::finite_number(word_at<Word>(golden, i));
    Real error = std::abs(Codec::finite_number(word_at<Word>(actual, i)) - expected);
    if constexpr (sizeof(Word) == 8) {
      error =
          Codec::floating ? std::min(error, std::numeric_limits<Real>::max()) : static_cast<Real>(steps[i]);
    }
    // The last term is below every error but 0, and spares a test for 0 / 0.
    constexpr Real tiny =
        sizeof(Word) == 8 ? std::numeric_limits<Real>::denorm_min() : std::numeric_limits<Real>::min();
    Real ratio = error / (expected != 0 ? std::abs(expected) : std::max(error, tiny));
    if constexpr (sizeof(Word) == 8) ratio = std::min(ratio, 1e300);
    absolute[i] = error;
    relative[i] = ratio;
    most_absolute = std::max(most_absolute, std::bit_cast<Ordered<Real>>(error));
    most_relative = std::max(most_relative, std::bit_cast<Ordered<Real>>(ratio));
  }
  return {std::bit_cast<Real>(most_absolute), std::bit_cast<Real>(most_relative)};
}

inline constexpr size_t sum_lanes = 32;

/// The sum of (value × scale), or of its square. `count` is a multiple of `sum_lanes`.
template <class Real, bool Square>
double sum(const Real* values, size_t count, Real scale) {
  Real lanes[sum_lanes] = {};
  for (size_t i = 0; i < count; i += sum_lanes) {
#pragma GCC unroll 32
    for (size_t lane = 0; lane < sum_lanes; ++lane) {
      const Real value = values[i + lane] * scale;
      lanes[lane] += Square ? value * value : value;
    }
  }
  double quarters[4] = {};
  for (size_t lane = 0; lane < sum_lanes; ++lane) quarters[lane % 4] += lanes[lane];
  return (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
}

}  // namespace lockstep::compare::loops
