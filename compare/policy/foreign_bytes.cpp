#include "compare/policy/foreign_bytes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

/// A run of this many values that the reference left alone may be another tensor, even between two writes.
constexpr uint64_t long_run = 256;
/// It takes this many written values to tell how noisy an engine is.
constexpr uint64_t enough_values = 32;
/// Noise elsewhere in a tensor may be this many times the worst that its changed values show.
constexpr double noise_margin = 16;
constexpr uint64_t most_samples = 1024;

/// Consecutive floats in one row of a match.
template <class Codec, class Word = typename Codec::Word>
class Floats {
 public:
  /// Values `first` to `end` of the row.
  Floats(const RuleMatch& match, const Contents& contents, uint64_t row, uint64_t first, uint64_t end)
      : rule_(*match.rule), layout_(match.layout), contents_(contents), row_(row), first_(first), end_(end) {}

  bool differ() const {
    return first_ < end_ && std::memcmp(&contents_.golden[byte(first_)], &contents_.actual[byte(first_)],
                                        (end_ - first_) * sizeof(Word)) != 0;
  }

  /// How many differing values are integers. Where the kernel does not settle it, their bits do.
  uint64_t differing_integers(const StoredKind& kind) const {
    const bool only_integers = kind.integers && !kind.floats && !kind.unknown;
    if (!only_integers && sizeof(Word) < 4) return 0;
    const bool only_floats = kind.floats && !kind.integers && !kind.unknown;
    uint64_t count = 0;
    for (uint64_t i = first_; i < end_; ++i) {
      count += (only_integers || (is_small_integer(golden(i)) && is_small_integer(actual(i)) &&
                                  !(only_floats && changed(i)))) &&
               differs(i);
    }
    return count == 0 || kind.integers || !fade_to_zero() ? count : 0;
  }

  /// How many values differ by more than noise, in runs that the reference left alone. It may have written
  /// such a run with what was there already, so noise is no evidence of a stray write.
  uint64_t stray_writes() const {
    std::optional<Written> written;
    uint64_t count = 0;
    for (uint64_t start = first_, stop = 0; start < end_; start = stop + 1) {
      for (stop = start; stop < end_ && !changed(stop);) ++stop;
      // A launch that repeats an earlier one changes nothing at all.
      if (stop - start == end_ - first_ && rule_.names_parameter()) return 0;
      const bool is_apart =
          start == first_ || stop == end_ || (stop - start >= long_run && rule_.outliers.empty());
      if (!is_apart || !part(start, stop).differ()) continue;
      if (!written) written = survey_written();
      count += part(start, stop).beyond_noise(*written);
    }
    return count;
  }

 private:
  /// The values that the reference changed.
  struct Written {
    double median = 0;
    double noise = 0;  ///< The share of a value's size that an error elsewhere may have.
  };

  uint64_t byte(uint64_t i) const { return row_ * layout_.pitch() + i * sizeof(Word); }
  Word golden(uint64_t i) const { return load<Word>(&contents_.golden[byte(i)]); }
  Word actual(uint64_t i) const { return load<Word>(&contents_.actual[byte(i)]); }
  bool changed(uint64_t i) const {
    return contents_.golden_before.empty() || golden(i) != load<Word>(&contents_.golden_before[byte(i)]);
  }
  bool differs(uint64_t i) const {
    return golden(i) != actual(i) &&
           (rule_.channels.empty() || std::ranges::binary_search(rule_.channels, i % layout_.channels)) &&
           (rule_.masks.empty() || !is_masked(rule_.masks, i / layout_.channels, row_ % layout_.height));
  }
  /// The next two are 0 for values that are not finite.
  double size(uint64_t i) const {
    return Codec::is_finite(golden(i)) ? std::abs(Codec::number(golden(i))) : 0;
  }
  double error(uint64_t i) const {
    const bool finite = Codec::is_finite(golden(i)) && Codec::is_finite(actual(i));
    return finite ? std::abs(static_cast<double>(Codec::number(actual(i))) - Codec::number(golden(i))) : 0;
  }

  Floats part(uint64_t first, uint64_t end) const {
    Floats result = *this;
    result.first_ = first;
    result.end_ = end;
    return result;
  }

  static constexpr int fraction_bits = 8 * sizeof(Word) - 1 - Codec::exponent_bits;
  static constexpr Word smallest_normal = Word{1} << fraction_bits;

  /// A positive one reads as a subnormal, and a negative one as a NaN that no processor makes.
  static bool is_small_integer(Word word) {
    return word < smallest_normal || static_cast<Word>(~word) < smallest_normal / 4;
  }

  /// Floats that underflow come with others that nearly do, or that have a sign. Integers do not.
  bool fade_to_zero() const {
    constexpr Word tiny = Word{1} << (8 * sizeof(Word) - 3);
    for (uint64_t i = first_; i < end_; ++i) {
      const Word magnitude = Codec::magnitude(golden(i));
      if (golden(i) >= smallest_normal && magnitude != 0 && magnitude < tiny) return true;
    }
    return false;
  }

  /// Of the first goldens that are not zero, and that the reference changed or did not; 0 if there are none.
  double median(bool of_changed) const {
    std::vector<double> sizes;
    for (uint64_t i = first_; i < end_ && sizes.size() < most_samples; ++i) {
      if (changed(i) == of_changed && size(i) != 0) sizes.push_back(size(i));
    }
    if (sizes.empty()) return 0;
    const auto middle = sizes.begin() + std::ssize(sizes) / 2;
    std::ranges::nth_element(sizes, middle);
    return *middle;
  }

  Written survey_written() const {
    const double typical = median(true);
    uint64_t count = 0;
    double worst = 0;
    for (uint64_t i = first_; i < end_; ++i) {
      if (!changed(i)) continue;
      ++count;
      if (typical != 0 && differs(i)) worst = std::max(worst, error(i) / std::max(size(i), typical));
    }
    const double noise = std::max(noise_margin * worst, std::ldexp(4.0, -fraction_bits));
    const double most = std::max(OwnSize::wrong_from, 2 * worst);
    return {typical, count < enough_values ? most : std::min(noise, most)};
  }

  /// A sum may cancel, so an error is held against the values around it too.
  uint64_t beyond_noise(const Written& written) const {
    uint64_t count = 0;
    for (uint64_t start = first_; start < end_; start += long_run) {
      const uint64_t stop = std::min(start + long_run, end_);
      if (!part(start, stop).differ()) continue;
      const double around = part(start - std::min(start - first_, long_run), stop).median(false);
      for (uint64_t i = start; i < stop; ++i) {
        const double scale = std::max(around, size(i) == 0 ? written.median : size(i));
        count += differs(i) && error(i) > std::max(written.noise * scale, Codec::from_magnitude(1));
      }
    }
    return count;
  }

  const Rule& rule_;
  const image::Layout& layout_;
  const Contents& contents_;
  uint64_t row_;
  uint64_t first_;
  uint64_t end_;
};

struct Counts {
  uint64_t integers = 0;
  uint64_t strays = 0;
};

template <class Codec>
Counts count_foreign(const RuleMatch& match, const Contents& contents, const std::vector<StoredKind>& kinds,
                     bool is_launch) {
  const image::Layout& layout = match.layout;
  constexpr uint64_t size = sizeof(typename Codec::Word);
  Counts counts;
  for (uint64_t row = 0; row < layout.rows(); ++row) {
    const uint64_t start = match.offset + row * layout.pitch();
    const uint64_t end = start + layout.row_bytes();
    auto next = std::ranges::upper_bound(kinds, start, {}, &StoredKind::start);
    for (uint64_t at = start; at < end;) {
      StoredKind kind = next == kinds.begin() ? StoredKind() : *std::prev(next);
      // A range that was placed behind a pointer may be one that another pointer reaches.
      kind.unknown |= kind.integers && kind.start < match.offset;
      const uint64_t stop = next == kinds.end() ? end : std::min(end, next++->start);
      const Floats<Codec> floats(match, contents, row, (at - start) / size, (stop - start) / size);
      at = stop;
      if (!floats.differ()) continue;
      counts.integers += floats.differing_integers(kind);
      if (is_launch && !match.declared) counts.strays += floats.stray_writes();
    }
  }
  return counts;
}

}  // namespace

std::optional<Violation> find_foreign_bytes(const RuleMatch& match, const Contents& contents,
                                            const std::vector<StoredKind>& kinds, bool is_launch) {
  const Counts counts = image::with_codec(match.layout.element, [&]<class Codec>(Codec) {
    if constexpr (Codec::floating) return count_foreign<Codec>(match, contents, kinds, is_launch);
    return Counts();
  });
  if (counts.strays != 0) {
    return Violation{"outside",
                     fmt::format("it changes values where the reference changes none ({}); if they "
                                 "belong to the tensor, give the rule a 'width'",
                                 counts.strays)};
  }
  if (counts.integers == 0) return std::nullopt;
  return Violation{"integers", fmt::format("integers differ ({}), which a limit on {} does not cover",
                                           counts.integers, to_string(match.layout.element))};
}

}  // namespace lockstep::compare
