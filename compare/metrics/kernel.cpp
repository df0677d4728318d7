#include "compare/metrics/kernel.h"

#include "compare/metrics/half.h"
#include "compare/metrics/loops.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

void add_counts(NonFinite& sum, const NonFinite& more) {
  sum.golden += more.golden;
  sum.actual += more.actual;
  sum.introduced += more.introduced;
  sum.lost += more.lost;
  sum.changed += more.changed;
}

/// The largest error, in the codec's units, that is not above `threshold`.
template <class Real>
Real limit_in_units(double threshold, uint32_t unit) {
  if (unit != 1) {
    const double codes = std::round(std::min(threshold, 2.0) * unit);
    return static_cast<Real>(codes / unit <= threshold ? codes : codes - 1);
  }
  const auto limit = static_cast<Real>(std::min<double>(threshold, std::numeric_limits<Real>::max()));
  return limit > threshold ? std::nextafter(limit, Real{0}) : limit;
}

/// What does not depend on the element's encoding, but only on its size.
template <class Word, class Real>
class SizedKernel : public Kernel {
 public:
  SizedKernel(const image::Layout& layout, const std::vector<double>& thresholds, uint32_t unit)
      : unit_(unit),
        packed_(layout.element == image::Element::unorm10),
        capacity_(
            round_up(std::min<uint64_t>(BlockReader::most_pixels(layout), layout.pixels()) * layout.channels,
                     cache_line)) {
    for (const double threshold : thresholds) limits_.push_back(limit_in_units<Real>(threshold, unit));
  }

  RoundedSums sums() const override { return sums_; }
  const uint8_t* differing() const override { return differing_.data(); }
  double error(size_t value) const override { return static_cast<double>(errors_[value]) / unit_; }

 protected:
  /// A value that is left out becomes 0 on both sides, so that the loops after this need no mask.
  static const uint8_t* zero_the_rest(const uint8_t* words, const uint8_t* keep, size_t count,
                                      AlignedVector<uint8_t>& copy) {
    if (keep == nullptr) return words;
    vectorized<loops::copy_kept<Word>>(words, keep, count, copy.data());
    return copy.data();
  }

  void add_steps(size_t count, BlockSums& tally) {
    for (size_t i = 3; packed_ && i < count; i += 4) steps_[i] /= image::unorm10_alpha_step;
    const uint64_t most = vectorized<loops::narrow_steps<Word>>(steps_.data(), count, narrow_steps_.data());
    most_steps_ = most;
    tally.max_steps = std::max(tally.max_steps, most);
    for (size_t bucket = 0; bucket_limit(bucket) < most; ++bucket) {
      const auto limit = static_cast<Word>(bucket_limit(bucket));
      tally.over_bucket[bucket] +=
          limit < INT8_MAX
              ? count_bytes_over(narrow_steps_.data(), count, static_cast<int8_t>(limit))
              : vectorized<loops::count_over<Word, loops::Counter<Word>>>(steps_.data(), count, limit);
    }
  }

  /// Gives the largest error.
  double add_errors(const Block& block, BlockSums& tally) {
    const size_t count = block.count;
    const size_t padded = round_up(count, cache_line / sizeof(Real));
    std::fill(errors_.data() + count, errors_.data() + padded, 0);
    const auto after = [&](const uint8_t* words) {
      return reinterpret_cast<uintptr_t>(words) + count * sizeof(Word);
    };
    const loops::ErrorSums sums = vectorized_by_size<loops::sum_errors<Real, 16>, loops::sum_errors<Real, 32>,
                                                     loops::sum_errors<Real, 64>>(
        errors_.data(), magnitudes_.data(), padded,
        loops::Upcoming{after(block.golden), after(block.actual), sizeof(Word)});
    tally.max_abs = std::max(tally.max_abs, sums.max_abs / unit_);
    tally.max_rel = std::max(tally.max_rel, sums.max_rel);
    sums_ = {.rel = sums.rel};
    if (sums.max_abs == 0 || (sums.max_abs > 1e-100 && sums.max_abs < 1e100)) {
      sums_.abs = sums.abs / unit_;
      sums_.squares = sums.squares / unit_ / unit_;
    } else {
      // Only f64 has errors whose squares leave the range of a double.
      for (const long double error : std::span(errors_.data(), count)) {
        sums_.abs += error;
        sums_.squares += error * error;
      }
    }
    using Count = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
    for (size_t i = 0; i < limits_.size(); ++i) {
      if (sums.max_abs <= limits_[i]) continue;
      tally.over_threshold[i] +=
          vectorized<loops::count_over<Real, Count>>(errors_.data(), count, limits_[i]);
    }
    return sums.max_abs / unit_;
  }

  uint32_t unit_;
  bool packed_;
  size_t capacity_;
  std::vector<Real> limits_;
  RoundedSums sums_;
  uint64_t most_steps_ = 0;  ///< In the last block that differed.
  AlignedVector<uint8_t> kept_golden_ = AlignedVector<uint8_t>(capacity_ * sizeof(Word));
  AlignedVector<uint8_t> kept_actual_ = kept_golden_;
  AlignedVector<uint8_t> finite_golden_ = kept_golden_;
  AlignedVector<uint8_t> finite_actual_ = kept_golden_;
  AlignedVector<uint8_t> finite_ = AlignedVector<uint8_t>(capacity_);
  AlignedVector<uint8_t> differing_ = finite_;
  AlignedVector<uint8_t> narrow_steps_ = finite_;
  AlignedVector<Word> steps_ = AlignedVector<Word>(capacity_);
  AlignedVector<Real> errors_ = AlignedVector<Real>(capacity_);
  AlignedVector<Real> magnitudes_ = errors_;
};

template <class Codec, class Word = typename Codec::Word, class Real = typename Codec::Real>
class TypedKernel final : public SizedKernel<Word, Real> {
 public:
  TypedKernel(const image::Layout& layout, const std::vector<double>& thresholds)
      : SizedKernel<Word, Real>(layout, thresholds, Codec::unit) {}

  double largest_golden(const Block& block) override {
    const uint8_t* golden = this->zero_the_rest(block.golden, block.keep, block.count, this->kept_golden_);
    return largest_finite(golden, block.count, largest_magnitude(golden, block.count));
  }

  std::optional<double> add(const Block& block, BlockSums& tally) override {
    const size_t count = block.count;
    const loops::Survey<Word> survey = vectorized<loops::survey<Codec>>(block.golden, block.actual, count);
    const bool equal = survey.differing_bits == 0;
    const bool finite = Codec::is_finite(std::max(survey.golden, survey.actual));
    const uint8_t* golden = this->zero_the_rest(block.golden, block.keep, count, this->kept_golden_);
    const uint8_t* actual =
        equal ? golden : this->zero_the_rest(block.actual, block.keep, count, this->kept_actual_);
    const Word most_kept = block.keep == nullptr ? survey.golden : largest_magnitude(golden, count);
    tally.largest_golden = std::max(tally.largest_golden, largest_finite(golden, count, most_kept));

    const bool mismatch = !finite && add_non_finite(block, golden, actual, tally);
    if (equal || (block.keep != nullptr && std::memcmp(golden, actual, count * sizeof(Word)) == 0)) {
      return std::nullopt;
    }
    vectorized<loops::flag_differing<Word>>(golden, actual, count, this->differing_.data());

    const uint8_t* usable = finite ? nullptr : this->finite_.data();
    const double largest_error =
        add_finite(this->zero_the_rest(golden, usable, count, this->finite_golden_),
                   this->zero_the_rest(actual, usable, count, this->finite_actual_), block, tally);
    if (!mismatch) return largest_error;
    for (size_t i = 0; i < count; ++i) {
      if (loops::is_non_finite_mismatch<Codec>(loops::word_at<Word>(golden, i),
                                               loops::word_at<Word>(actual, i))) {
        this->errors_[i] = std::numeric_limits<Real>::infinity();
      }
    }
    return std::numeric_limits<double>::infinity();
  }

  size_t suspects(const Block& block) const override {
    if (this->packed_) return block.count;  // One step of a 2-bit alpha is wrong.
    if (this->most_steps_ <= 1) return 0;
    return vectorized<loops::count_suspects<Codec>>(block.golden, this->steps_.data(), block.count);
  }

 private:
  static Word largest_magnitude(const uint8_t* words, size_t count) {
    return vectorized<loops::largest_magnitude<Codec>>(words, count);
  }

  double largest_finite(const uint8_t* words, size_t count, Word most) {
    if constexpr (Codec::floating) {
      if (!Codec::is_finite(most)) {
        vectorized<loops::flag_finite<Codec>>(words, count, this->finite_.data());
        most = largest_magnitude(
            this->zero_the_rest(words, this->finite_.data(), count, this->finite_golden_), count);
      }
    }
    return Codec::from_magnitude(most) / Codec::unit;
  }

  /// Leaves the flags of the finite pairs in `finite_`, and tells whether a mismatch counts.
  bool add_non_finite(const Block& block, const uint8_t* kept_golden, const uint8_t* kept_actual,
                      BlockSums& tally) {
    NonFinite found;
    if constexpr (Codec::floating) {
      const auto count = [&](const uint8_t* golden, const uint8_t* actual) {
        return vectorized<loops::count_non_finite<Codec>>(golden, actual, block.count, this->finite_.data());
      };
      found = count(block.golden, block.actual);
      add_counts(tally.non_finite, found);
      if (block.keep != nullptr) found = count(kept_golden, kept_actual);
    }
    tally.left_out += found.golden + found.introduced;
    tally.mismatched += found.mismatched();
    return found.mismatched() != 0;
  }

  double add_finite(const uint8_t* golden, const uint8_t* actual, const Block& block, BlockSums& tally) {
    Word* steps = this->steps_.data();
    Real* errors = this->errors_.data();
    Real* magnitudes = this->magnitudes_.data();
    vectorized<loops::find_steps<Codec>>(golden, actual, block.count, steps);
    this->add_steps(block.count, tally);
    size_t done = 0;
    if constexpr (std::is_same_v<Codec, image::HalfCodec>)
      done = find_half_errors(golden, actual, block.count, errors, magnitudes);
    vectorized<loops::find_errors<Codec>>(golden + done * sizeof(Word), actual + done * sizeof(Word),
                                          steps + done, block.count - done, errors + done, magnitudes + done);
    return this->add_errors(block, tally);
  }
};

}  // namespace

void BlockSums::add(const BlockSums& other) {
  add_counts(non_finite, other.non_finite);
  largest_golden = std::max(largest_golden, other.largest_golden);
  left_out += other.left_out;
  mismatched += other.mismatched;
  max_abs = std::max(max_abs, other.max_abs);
  max_rel = std::max(max_rel, other.max_rel);
  max_steps = std::max(max_steps, other.max_steps);
  for (size_t i = 0; i < over_bucket.size(); ++i) over_bucket[i] += other.over_bucket[i];
  for (size_t i = 0; i < over_threshold.size(); ++i) over_threshold[i] += other.over_threshold[i];
}

std::unique_ptr<Kernel> Kernel::create(const image::Layout& layout, const std::vector<double>& thresholds) {
  return image::with_codec(layout.element, [&]<class Codec>(Codec) -> std::unique_ptr<Kernel> {
    return std::make_unique<TypedKernel<Codec>>(layout, thresholds);
  });
}

}  // namespace lockstep::compare
