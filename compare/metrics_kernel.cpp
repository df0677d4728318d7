#include "compare/metrics_kernel.h"

#include "compare/metrics_loops.h"
#include "compare/metrics_vector.h"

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
                     loops::sum_lanes)) {
    for (const double threshold : thresholds) limits_.push_back(limit_in_units<Real>(threshold, unit));
  }

  const uint8_t* differing() const override { return differing_.data(); }
  double error(size_t value) const override { return static_cast<double>(absolute_[value]) / unit_; }

 protected:
  /// A value that is left out becomes 0 on both sides, so that the loops after this need no mask.
  static const uint8_t* zero_the_rest(const uint8_t* words, const uint8_t* keep, size_t count, Bytes& copy) {
    if (keep == nullptr) return words;
    vectorized<loops::copy_kept<Word>>(words, keep, count, copy.data());
    return copy.data();
  }

  void add_steps(size_t count, Tally& tally) {
    for (size_t i = 3; packed_ && i < count; i += 4) steps_[i] /= image::unorm10_alpha_step;
    const uint64_t most = vectorized<loops::largest<Word>>(steps_.data(), count);
    tally.max_steps = std::max(tally.max_steps, most);
    for (size_t bucket = 0; bucket_limit(bucket) < most; ++bucket) {
      tally.over_bucket[bucket] += vectorized<loops::count_over<Word, loops::Counter<Word>>>(
          steps_.data(), count, static_cast<Word>(bucket_limit(bucket)));
    }
  }

  void add_errors(size_t count, const loops::Largest<Real>& most, Tally& tally) {
    if (most.absolute == 0) return;
    tally.max_abs = std::max(tally.max_abs, static_cast<double>(most.absolute) / unit_);
    tally.max_rel = std::max<double>(tally.max_rel, most.relative);
    for (size_t i = 0; i < limits_.size(); ++i) {
      if (most.absolute <= limits_[i]) continue;
      tally.over_threshold[i] +=
          vectorized<loops::count_over<Real, loops::Ordered<Real>>>(absolute_.data(), count, limits_[i]);
    }

    const size_t padded = round_up(count, loops::sum_lanes);
    std::fill(absolute_.data() + count, absolute_.data() + padded, 0);
    std::fill(relative_.data() + count, relative_.data() + padded, 0);
    // Scaling by a power of two is exact, and keeps the squares of f64 errors in range.
    const Real scale =
        sizeof(Word) == 8 ? std::ldexp(Real{1}, -std::clamp(std::ilogb(most.absolute), -1000, 1000)) : 1;
    const long double divisor = static_cast<long double>(scale) * unit_;
    tally.sum_abs += vectorized<loops::sum<Real, false>>(absolute_.data(), padded, scale) / divisor;
    tally.sum_squares +=
        vectorized<loops::sum<Real, true>>(absolute_.data(), padded, scale) / (divisor * divisor);
    tally.sum_rel += vectorized<loops::sum<Real, false>>(relative_.data(), padded, Real{1});
  }

  uint32_t unit_;
  bool packed_;
  size_t capacity_;
  std::vector<Real> limits_;
  Bytes kept_golden_ = Bytes(capacity_ * sizeof(Word));
  Bytes kept_actual_ = Bytes(capacity_ * sizeof(Word));
  Bytes finite_golden_ = Bytes(capacity_ * sizeof(Word));
  Bytes finite_actual_ = Bytes(capacity_ * sizeof(Word));
  Bytes finite_ = Bytes(capacity_);
  Bytes differing_ = Bytes(capacity_);
  std::vector<Word> steps_ = std::vector<Word>(capacity_);
  std::vector<Real> absolute_ = std::vector<Real>(capacity_);
  std::vector<Real> relative_ = std::vector<Real>(capacity_);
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

  std::optional<double> add(const Block& block, Tally& tally) override {
    const size_t count = block.count;
    const bool equal = std::memcmp(block.golden, block.actual, count * sizeof(Word)) == 0;
    const Word most = largest_magnitude(block.golden, count);
    const bool finite =
        !Codec::floating ||
        (Codec::is_finite(most) && (equal || Codec::is_finite(largest_magnitude(block.actual, count))));
    const uint8_t* golden = this->zero_the_rest(block.golden, block.keep, count, this->kept_golden_);
    const uint8_t* actual =
        equal ? golden : this->zero_the_rest(block.actual, block.keep, count, this->kept_actual_);
    const Word most_kept = block.keep == nullptr ? most : largest_magnitude(golden, count);
    tally.largest_golden = std::max(tally.largest_golden, largest_finite(golden, count, most_kept));

    const bool mismatch = !finite && add_non_finite(block, golden, actual, tally);
    if (equal || (block.keep != nullptr && std::memcmp(golden, actual, count * sizeof(Word)) == 0)) {
      return std::nullopt;
    }
    vectorized<loops::flag_differing<Word>>(golden, actual, count, this->differing_.data());

    const uint8_t* usable = finite ? nullptr : this->finite_.data();
    const double largest_error =
        add_finite(this->zero_the_rest(golden, usable, count, this->finite_golden_),
                   this->zero_the_rest(actual, usable, count, this->finite_actual_), count, tally);
    if (!mismatch) return largest_error;
    for (size_t i = 0; i < count; ++i) {
      if (loops::is_non_finite_mismatch<Codec>(loops::word_at<Word>(golden, i),
                                               loops::word_at<Word>(actual, i))) {
        this->absolute_[i] = std::numeric_limits<Real>::infinity();
      }
    }
    return std::numeric_limits<double>::infinity();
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
                      Tally& tally) {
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

  double add_finite(const uint8_t* golden, const uint8_t* actual, size_t count, Tally& tally) {
    vectorized<loops::find_steps<Codec>>(golden, actual, count, this->steps_.data());
    const auto most = vectorized<loops::find_errors<Codec>>(golden, actual, this->steps_.data(), count,
                                                            this->absolute_.data(), this->relative_.data());
    this->add_steps(count, tally);
    this->add_errors(count, most, tally);
    return static_cast<double>(most.absolute) / Codec::unit;
  }
};

}  // namespace

void Tally::add(const Tally& other) {
  add_counts(non_finite, other.non_finite);
  largest_golden = std::max(largest_golden, other.largest_golden);
  left_out += other.left_out;
  mismatched += other.mismatched;
  max_abs = std::max(max_abs, other.max_abs);
  max_rel = std::max(max_rel, other.max_rel);
  max_steps = std::max(max_steps, other.max_steps);
  sum_abs += other.sum_abs;
  sum_rel += other.sum_rel;
  sum_squares += other.sum_squares;
  for (size_t i = 0; i < over_bucket.size(); ++i) over_bucket[i] += other.over_bucket[i];
  for (size_t i = 0; i < over_threshold.size(); ++i) over_threshold[i] += other.over_threshold[i];
}

std::unique_ptr<Kernel> Kernel::create(const image::Layout& layout, const std::vector<double>& thresholds) {
  return image::with_codec(layout.element, [&]<class Codec>(Codec) -> std::unique_ptr<Kernel> {
    return std::make_unique<TypedKernel<Codec>>(layout, thresholds);
  });
}

}  // namespace lockstep::compare
