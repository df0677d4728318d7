// Holds each error against the size of its own value, and against the sizes that the data has.

#include "compare/metrics/own_size.h"

#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "compare/metrics/loops.h"
#include "compare/metrics/vector.h"
#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

/// Counts positive numbers by their binary exponent, so no figure depends on the order of adding.
class Sizes {
 public:
  static constexpr size_t bins = 2047;
  static size_t bin_of(double size) { return std::bit_cast<uint64_t>(size) >> 52; }

  void add(double size) { add_to_bin(bin_of(size), 1); }
  void add_to_bin(size_t bin, uint64_t count) {
    counts_[bin] += count;
    first_ = std::min(first_, bin);
    end_ = std::max(end_, bin + 1);
  }
  void add(const Sizes& more, double least = 0) {
    for (size_t bin = std::max(bin_of(least), more.first_); bin < more.end_; ++bin)
      add_to_bin(bin, more.counts_[bin]);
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
  static double size_of(size_t bin) { return std::ldexp(1.0, static_cast<int>(bin) - 1023); }

  std::array<uint64_t, bins> counts_{};
  size_t first_ = bins;  ///< The bins outside these two are empty.
  size_t end_ = 0;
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

/// Puts the goldens' magnitudes in `sizes`, with 0 for those that do not count, and flags the values that may
/// be wrong.
template <class Codec, class Word = typename Codec::Word>
void sift(const uint8_t* golden, const uint8_t* actual, const uint8_t* keep, size_t count,
          Word* __restrict sizes, uint8_t* __restrict suspect) {
  for (size_t i = 0; i < count; ++i) {
    const Word expected = loops::word_at<Word>(golden, i);
    const Word found = loops::word_at<Word>(actual, i);
    const Word size = Codec::magnitude(expected);
    Word counts = -Word{keep[i]};
    if constexpr (Codec::floating)
      counts = std::max(Word{size}, Codec::magnitude(found)) < Codec::first_non_finite ? counts : 0;
    const Word one = Codec::rank(expected);
    const Word other = Codec::rank(found);
    const Word steps = (one > other ? one - other : other - one) & counts;
    sizes[i] = size & counts;
    suspect[i] = steps > loops::harmless_steps<Codec>(expected);
  }
}

template <class Codec, class Word = typename Codec::Word>
double size_of(Word magnitude) {
  if constexpr (Codec::floating) return Codec::finite_number(magnitude);
  return static_cast<typename Codec::Real>(magnitude) * (1.0 / Codec::unit);
}

/// A size's depth is how many bins it lies below the block's largest. Those from here on are not told apart.
constexpr int8_t deep = 31;
constexpr int8_t depth_of_zero = deep + 1;

template <class Codec, class Word = typename Codec::Word>
void find_depths(const Word* sizes, size_t count, uint32_t top_bin, uint8_t* __restrict depths) {
  for (size_t i = 0; i < count; ++i) {
    uint32_t bin = 0;
    if constexpr (Codec::floating && std::is_same_v<typename Codec::Real, float>) {
      // Each is a normal float, of which a register holds twice as many.
      bin = (std::bit_cast<uint32_t>(Codec::finite_number(sizes[i])) >> 23) + (1023 - 127);
    } else {
      bin = Sizes::bin_of(size_of<Codec>(sizes[i]));
    }
    depths[i] = image::choose<uint8_t>(sizes[i] == 0, depth_of_zero, std::min<uint32_t>(top_bin - bin, deep));
  }
}

/// Most sizes lie in the few bins below the largest, and a whole register of them is counted at once.
template <class Codec, class Word = typename Codec::Word>
void add_goldens(const Word* sizes, size_t count, uint8_t* depths, Census& census) {
  const double largest = size_of<Codec>(
      vectorized<loops::largest_magnitude<Codec>>(reinterpret_cast<const uint8_t*>(sizes), count));
  census.largest_golden = std::max(census.largest_golden, largest);
  const uint32_t top_bin = Sizes::bin_of(largest);
  vectorized<find_depths<Codec>>(sizes, count, top_bin, depths);
  const size_t zeros = count_bytes_over(depths, count, deep);
  size_t left = count;
  for (int8_t depth = 0; depth < deep && left != zeros; ++depth) {
    const size_t deeper = count_bytes_over(depths, count, depth);
    census.goldens.add_to_bin(top_bin - depth, left - deeper);
    left = deeper;
  }
  for (size_t i = 0; left != zeros && i < count; ++i) {
    if (depths[i] == deep) census.goldens.add(size_of<Codec>(sizes[i]));
  }
}

template <class Codec, class Word = typename Codec::Word>
void add_if_wrong(const Block& block, size_t i, Census& census) {
  const auto number = [&](const uint8_t* values) {
    return Codec::finite_number(load<Word>(values + i * sizeof(Word))) * (1.0 / Codec::unit);
  };
  const double size = std::abs(number(block.golden));
  const double error =
      std::min(std::abs(number(block.actual) - number(block.golden)), std::numeric_limits<double>::max());
  if (error <= std::max(least_error<Codec>(), OwnSize::wrong_from * size)) return;
  (size == 0 ? census.errors_at_zeros : census.errors).add(error);
  census.largest_error = std::max(census.largest_error, error);
}

template <class Codec, class Word = typename Codec::Word>
void take_census(const Comparison& comparison, size_t task, Census& census) {
  BlockReader reader(comparison);
  const size_t most = BlockReader::most_pixels(comparison.layout) * comparison.layout.channels;
  const Bytes all(most, 1);
  Bytes suspect(most);
  std::vector<Word> sizes(most);
  Bytes depths(most);
  for_each_run(comparison.layout, task, [&](const PixelRun& run) {
    const Block block = reader.read(run);
    vectorized<sift<Codec>>(block.golden, block.actual, block.keep != nullptr ? block.keep : all.data(),
                            block.count, sizes.data(), suspect.data());
    add_goldens<Codec>(sizes.data(), block.count, depths.data(), census);
    for (size_t i = 0; i < block.count; ++i) {
      const void* next = suspect[i] != 0 ? &suspect[i] : std::memchr(&suspect[i], 1, block.count - i);
      if (next == nullptr) break;
      i = static_cast<const uint8_t*>(next) - suspect.data();
      add_if_wrong<Codec>(block, i, census);
    }
  });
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

/// Whether the data is sure to pass, given only some of its goldens. Each figure here lies on the worse side
/// of the true one, since further goldens can only add to the sizes.
bool is_beyond_doubt(const Sizes& goldens, const Metrics& metrics, uint64_t suspects) {
  // A hundredth of all values, not of these: the whole top hundredth may be among them.
  const double usual_peak = goldens.largest_after(ceil_div(metrics.values, uint64_t{100}));
  if (usual_peak == 0) return false;
  constexpr double rounding_margin = 1.01;
  const double largest_error = rounding_margin * metrics.max_abs / usual_peak;
  const double errors =
      std::min(largest_error * static_cast<double>(suspects),
               rounding_margin * metrics.mean_abs / usual_peak * static_cast<double>(metrics.values));
  const OwnSize worst{
      .values = goldens.count(), .wrong = suspects, .wrong_weight = errors / goldens.capped_sum(usual_peak)};
  return !worst.is_mostly_wrong() && largest_error <= OwnSize::enormous_factor;
}

}  // namespace

std::optional<OwnSize> own_size(const Comparison& comparison, const Metrics& metrics, uint64_t suspects) {
  const SizeCheck check = comparison.options.own_size;
  if (check == SizeCheck::never) return std::nullopt;
  if (check == SizeCheck::if_in_doubt && (suspects == 0 || metrics.max_rel <= OwnSize::wrong_from))
    return std::nullopt;

  // Each round doubles the tasks that are taken, and leaves them evenly spread.
  const uint64_t tasks = task_count(comparison.layout);
  constexpr uint64_t least_tasks = 16;
  const uint64_t widest = std::bit_ceil(ceil_div(tasks, least_tasks));
  Census total;
  std::mutex mutex;
  for (uint64_t spacing = widest; spacing != 0; spacing /= 2) {
    const uint64_t first = spacing == widest ? 0 : spacing;
    const uint64_t stride = first + spacing;
    comparison.for_each(ceil_div(tasks - first, stride), [&](size_t nth) {
      Census census;
      image::with_codec(comparison.layout.element, [&]<class Codec>(Codec) {
        take_census<Codec>(comparison, first + nth * stride, census);
      });
      const std::lock_guard lock(mutex);
      total.add(census);
    });
    if (check == SizeCheck::if_in_doubt && is_beyond_doubt(total.goldens, metrics, suspects))
      return std::nullopt;
  }
  return summary_of(total);
}

}  // namespace lockstep::compare
