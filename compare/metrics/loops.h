#pragma once

// The inner loops of the plain metrics. Each is written so that a compiler vectorises it: no branches,
// counters as narrow as the data.

#include <algorithm>
#include <cmath>

#include "compare/metrics/metrics.h"
#include "compare/metrics/vector.h"
#include "image/element_codec.h"

namespace lockstep::compare::loops {

/// Holds the length of a block, and is no wider than it must be.
template <class Word>
using Counter = std::conditional_t<sizeof(Word) == 1, uint16_t, Word>;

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
struct Survey {
  Word golden = 0;  ///< The largest magnitude.
  Word actual = 0;
  Word differing_bits = 0;
};

/// The one pass that equal data takes.
template <class Codec, class Word = typename Codec::Word>
Survey<Word> survey(const uint8_t* golden, const uint8_t* actual, size_t count) {
  Word most_golden = 0;
  Word most_actual = 0;
  Word differing_bits = 0;
  for (size_t i = 0; i < count; ++i) {
    const Word expected = word_at<Word>(golden, i);
    const Word found = word_at<Word>(actual, i);
    most_golden = std::max(most_golden, Codec::magnitude(expected));
    most_actual = std::max(most_actual, Codec::magnitude(found));
    differing_bits |= expected ^ found;
  }
  return {most_golden, most_actual, differing_bits};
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
  // No branches, so that the caller's loop is vectorised.
  const bool golden_finite = Codec::is_finite(golden), actual_finite = Codec::is_finite(actual);
  const bool golden_nan = Codec::is_nan(golden), actual_nan = Codec::is_nan(actual);
  return (golden != actual) & !(golden_finite & actual_finite) & !(golden_nan & actual_nan);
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

/// So many steps never make a value wrong: one, or a sixteenth of its size.
template <class Codec, class Word = typename Codec::Word>
Word harmless_steps(Word golden) {
  Word size = Codec::magnitude(golden);
  if constexpr (Codec::floating)
    size = std::min<Word>(size, Word{1} << (8 * sizeof(Word) - 1 - Codec::exponent_bits));
  return std::max<Word>(size / 16, 1);
}

template <class Codec, class Word = typename Codec::Word>
size_t count_suspects(const uint8_t* golden, const Word* steps, size_t count) {
  Counter<Word> suspects = 0;
  for (size_t i = 0; i < count; ++i) suspects += steps[i] > harmless_steps<Codec>(word_at<Word>(golden, i));
  return suspects;
}

/// Gives the most steps, and cuts each to 127: most buckets can then be counted on bytes.
template <class Word>
Word narrow_steps(const Word* steps, size_t count, uint8_t* __restrict narrow) {
  Word most = 0;
  for (size_t i = 0; i < count; ++i) {
    most = std::max(most, steps[i]);
    narrow[i] = std::min<Word>(steps[i], INT8_MAX);
  }
  return most;
}

template <class Value, class Count>
size_t count_over(const Value* values, size_t count, Value limit) {
  Count over = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) over += values[i] > limit;
  return over;
}

/// All values are finite. The results are in the codec's units.
template <class Codec, class Word = typename Codec::Word, class Real = typename Codec::Real>
void find_errors(const uint8_t* golden, const uint8_t* actual, const Word* steps, size_t count,
                 Real* __restrict errors, Real* __restrict magnitudes) {
  for (size_t i = 0; i < count; ++i) {
    const Real expected = Codec::finite_number(word_at<Word>(golden, i));
    Real error = std::abs(Codec::finite_number(word_at<Word>(actual, i)) - expected);
    if constexpr (sizeof(Word) == 8) {
      error =
          Codec::floating ? std::min(error, std::numeric_limits<Real>::max()) : static_cast<Real>(steps[i]);
    }
    errors[i] = error;
    magnitudes[i] = std::abs(expected);
  }
}

struct ErrorSums {
  double max_abs = 0;
  double max_rel = 0;
  double abs = 0;
  double rel = 0;
  double squares = 0;
};

/// Memory that the next block will read, fetched while the processor is busy with arithmetic.
struct Upcoming {
  uintptr_t golden = 0;
  uintptr_t actual = 0;
  size_t word_bytes = 0;
};

/// Sums keep a cache line of lanes, whatever the size of a register. `count` is a whole number of lines.
template <class Real, size_t Size>
ErrorSums sum_errors(const Real* errors, const Real* magnitudes, size_t count, Upcoming upcoming) {
  using R = Register<Real, Size>;
  using Values = typename R::Type;
  constexpr size_t group = cache_line / Size;
  const Values zero{};
  const Values one = zero + 1;
  Values max_abs{};
  Values max_rel{};
  Values abs[group]{};
  Values rel[group]{};
  Values squares[group]{};
  for (size_t at = 0; at < count; at += group * R::lanes) {
    __builtin_prefetch(reinterpret_cast<const void*>(upcoming.golden + at * upcoming.word_bytes), 0, 2);
    __builtin_prefetch(reinterpret_cast<const void*>(upcoming.actual + at * upcoming.word_bytes), 0, 2);
#pragma GCC unroll 4
    for (size_t i = 0; i < group; ++i) {
      const Values error = R::at(errors + at + i * R::lanes);
      const Values magnitude = R::at(magnitudes + at + i * R::lanes);
      Values ratio = magnitude == zero ? (error == zero ? zero : one) : error / magnitude;
      if constexpr (sizeof(Real) == 8) ratio = ratio < zero + 1e300 ? ratio : zero + 1e300;
      max_abs = max_abs > error ? max_abs : error;
      max_rel = max_rel > ratio ? max_rel : ratio;
      abs[i] += error;
      rel[i] += ratio;
      squares[i] += error * error;
    }
  }
  ErrorSums sums;
#pragma GCC unroll 16
  for (size_t i = 0; i < group * R::lanes; ++i) {
    const size_t lane = i % R::lanes;
    sums = {std::max<double>(sums.max_abs, max_abs[lane]), std::max<double>(sums.max_rel, max_rel[lane]),
            sums.abs + abs[i / R::lanes][lane], sums.rel + rel[i / R::lanes][lane],
            sums.squares + squares[i / R::lanes][lane]};
  }
  return sums;
}

}  // namespace lockstep::compare::loops
