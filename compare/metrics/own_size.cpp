// Holds each error against the size of its own value, and against the sizes that the data has.

#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "compare/metrics/block.h"
#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

/// Counts positive numbers by their binary exponent, so no figure depends on the order of adding.
class Sizes {
 public:
  void add(double size) { ++counts_[bin_of(size)]; }
  void add(const Sizes& more, double least = 0) {
    for (size_t bin = bin_of(least); bin < bins; ++bin) counts_[bin] += more.counts_[bin];
  }
  uint64_t count() const { return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}); }

  /// The size of the largest once `skipped` are left out; 0 if none is left.
  double largest_after(uint64_t skipped) const {
    for (size_t bin = bins; bin-- > 0; skipped -= counts_[bin]) {
      if (counts_[bin] > skipped) return size_of(bin);
    }
    return 0;
  }

  /// The sum in units of `most`, in which none counts as more than that.
  double capped_sum(double most) const {
    double sum = 0;
    for (size_t bin = 0; bin < bins; ++bin) {
      if (counts_[bin] != 0) sum += static_cast<double>(counts_[bin]) * std::min(size_of(bin) / most, 1.0);
    }
    return sum;
  }

 private:
  static constexpr size_t bins = 2047;
  static size_t bin_of(double size) { return std::bit_cast<uint64_t>(size) >> 52; }
  static double size_of(size_t bin) { return std::ldexp(1.0, static_cast<int>(bin) - 1023); }

  std::array<uint64_t, bins> counts_{};
};

struct Census {
  Sizes goldens;          ///< Those that are not zero.
  Sizes errors;           ///< Of those among them that are wrong.
  Sizes errors_at_zeros;  ///< Where the golden is zero.
  double largest_golden = 0;
  double largest_error = 0;  ///< Of `errors` and `errors_at_zeros`.

  void add(const Census& more) {
    goldens.add(more.goldens);
    errors.add(more.errors);
    errors_at_zeros.add(more.errors_at_zeros);
    largest_golden = std::max(largest_golden, more.largest_golden);
    largest_error = std::max(largest_error, more.largest_error);
  }
};

/// The error that rounding makes however small a value is: one step or, in a wide float, a flushed subnormal.
template <class Codec>
double least_error() {
  if constexpr (Codec::floating && std::is_same_v<typename Codec::Real, double>) {
    return sizeof(typename Codec::Word) == 8 ? std::numeric_limits<double>::min()
                                             : std::numeric_limits<float>::min();
  } else {
    return Codec::from_magnitude(1) * (1.0 / Codec::unit) * 1.5;
  }
}

template <class Codec, class Word = typename Codec::Word>
void add_block(const Block& block, Census& census) {
  const double least = least_error<Codec>();
  const auto number = [](Word word) { return Codec::finite_number(word) * (1.0 / Codec::unit); };
  double largest = census.largest_golden;
  for (size_t i = 0; i < block.count; ++i) {
    const Word golden = load<Word>(block.golden + i * sizeof(Word));
    const Word actual = load<Word>(block.actual + i * sizeof(Word));
    if ((block.keep != nullptr && block.keep[i] == 0) || !Codec::is_finite(golden) ||
        !Codec::is_finite(actual))
      continue;
    const double size = std::abs(number(golden));
    if (size != 0) census.goldens.add(size);
    largest = std::max(largest, size);
    const double error =
        std::min(std::abs(number(actual) - number(golden)), std::numeric_limits<double>::max());
    if (error <= std::max(least, OwnSize::wrong_from * size)) continue;
    (size == 0 ? census.errors_at_zeros : census.errors).add(error);
    census.largest_error = std::max(census.largest_error, error);
  }
  census.largest_golden = largest;
}

OwnSize summary_of(Census& census) {
  const uint64_t sized = census.goldens.count();
  const uint64_t wrong_sized = census.errors.count();
  OwnSize result{.median = census.goldens.largest_after(sized / 2),
                 .usual_peak = census.goldens.largest_after(sized < 4 ? 0 : ceil_div(sized, uint64_t{100})),
                 .largest = census.largest_golden,
                 .largest_wrong_error = census.largest_error};
  census.errors.add(census.errors_at_zeros, OwnSize::wrong_from * result.median);
  result.wrong = census.errors.count();
  result.values = sized + result.wrong - wrong_sized;
  if (sized != 0) {
    result.wrong_weight =
        census.errors.capped_sum(result.usual_peak) / census.goldens.capped_sum(result.usual_peak);
  }
  return result;
}

}  // namespace

OwnSize measure_own_size(const image::Layout& layout, const Contents& contents,
                         const MetricOptions& options) {
  const Comparison comparison{layout, contents, options};
  Census total;
  std::mutex mutex;
  comparison.for_each(task_count(layout), [&](size_t task) {
    BlockReader reader(comparison);
    Census census;
    for_each_run(layout, task, [&](const PixelRun& run) {
      image::with_codec(layout.element,
                        [&]<class Codec>(Codec) { add_block<Codec>(reader.read(run), census); });
    });
    const std::lock_guard lock(mutex);
    total.add(census);
  });
  return summary_of(total);
}

}  // namespace lockstep::compare
