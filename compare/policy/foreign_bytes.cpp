#include "compare/policy/foreign_bytes.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "compare/chunks.h"
#include "compare/policy/integer_fields.h"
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
/// The share of work that a thread takes at a time.
constexpr uint64_t chunk_values = 1 << 15;

/// Consecutive floats in one row of a match.
template <class Codec, class Word = typename Codec::Word>
class Floats {
 public:
  /// Values `first` to `end` of the row. `pool` may be null.
  Floats(const RuleMatch& match, const Contents& contents, uint64_t row, uint64_t first, uint64_t end,
         ThreadPool* pool)
      : rule_(*match.rule),
        layout_(match.layout),
        contents_(contents),
        row_(row),
        row_start_(row * layout_.pitch()),
        first_(first),
        end_(end),
        pool_(pool) {}

  bool differ() const {
    return first_ < end_ && std::memcmp(&contents_.golden[byte(first_)], &contents_.actual[byte(first_)],
                                        (end_ - first_) * sizeof(Word)) != 0;
  }

  /// How many differing values are integers. Where the kernel does not settle it, their bits do.
  uint64_t differing_integers(const StoredKind& kind) const {
    const bool only_integers = kind.only_integers();
    if (!only_integers && sizeof(Word) < 4) return sizeof(Word) == 2 ? differing_in_integer_fields(kind) : 0;
    const bool only_floats = kind.only_floats();
    const uint64_t count = count_if([&](uint64_t i) {
      return (only_integers ||
              (is_small_integer(golden(i)) && is_small_integer(actual(i)) && !(only_floats && changed(i)))) &&
             differs(i);
    });
    return count == 0 || kind.integers || !fade_to_zero() ? count : 0;
  }

  /// How many values differ by more than noise, in runs that the reference left alone. It may have written
  /// such a run with what was there already, so noise is no evidence of a stray write.
  uint64_t stray_writes() const {
    std::vector<Run> runs = runs_left_alone();
    // A launch that repeats an earlier one changes nothing at all.
    if (runs == std::vector{Run(first_, end_)} && rule_.names_parameter()) return 0;
    std::erase_if(runs, [&](const Run& run) { return !part(run.first, run.second).differ(); });
    if (runs.empty()) return 0;
    std::vector<std::pair<Run, uint64_t>> shares;  // A run, and where in it a thread starts.
    for (const Run& run : runs) {
      for (uint64_t start = run.first; start < run.second; start += chunk_values)
        shares.emplace_back(run, start);
    }
    const auto count_beyond = [&](const Written& written) {
      std::atomic<uint64_t> count = 0;
      for_each_chunk(pool_, shares.size(), 1, [&](uint64_t nth, uint64_t) {
        const auto& [run, start] = shares[nth];
        count += part(run.first, run.second).beyond_noise(written, start);
      });
      return count.load();
    };
    // The survey can only allow more than this.
    if (count_beyond({0, std::min(least_noise, OwnSize::wrong_from)}) == 0) return 0;
    return count_beyond(survey_written());
  }

 private:
  using Run = std::pair<uint64_t, uint64_t>;

  /// The values that the reference changed.
  struct Written {
    double median = 0;
    double noise = 0;  ///< The share of a value's size that an error elsewhere may have.
  };

  uint64_t byte(uint64_t i) const { return row_start_ + i * sizeof(Word); }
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

  template <class Test>
  uint64_t count_if(const Test& test) const {
    std::atomic<uint64_t> total = 0;
    for_each_chunk(pool_, end_ - first_, chunk_values, [&](uint64_t start, uint64_t stop) {
      uint64_t count = 0;
      for (uint64_t i = first_ + start; i < first_ + stop; ++i) count += test(i);
      total += count;
    });
    return total;
  }

  /// The runs of values that the reference did not change: those at either end, and the long ones between.
  std::vector<Run> runs_left_alone() const {
    if (contents_.golden_before.empty()) return {};
    // Wherever such blocks start, a long run holds a whole one.
    constexpr uint64_t block = long_run / 2;
    const auto is_left_alone = [&](uint64_t start) {
      return start + block <= end_ &&
             std::memcmp(&contents_.golden[byte(start)], &contents_.golden_before[byte(start)],
                         block * sizeof(Word)) == 0;
    };
    const auto run_around = [&](uint64_t start) {
      uint64_t stop = start;
      while (start > first_ && !changed(start - 1)) --start;
      while (is_left_alone(stop)) stop += block;
      while (stop < end_ && !changed(stop)) ++stop;
      return Run(start, stop);
    };
    std::vector<Run> runs{run_around(first_)};
    if (runs.front().second == end_) return runs;
    const Run last = run_around(end_);
    Bytes are_left_alone(rule_.outliers.empty() ? (last.first - first_) / block : 0);
    for_each_chunk(pool_, are_left_alone.size(), chunk_values / block, [&](uint64_t start, uint64_t stop) {
      for (uint64_t nth = start; nth < stop; ++nth) are_left_alone[nth] = is_left_alone(first_ + nth * block);
    });
    for (uint64_t nth = ceil_div(runs.front().second - first_, block); nth < are_left_alone.size();) {
      const void* next = std::memchr(&are_left_alone[nth], 1, are_left_alone.size() - nth);
      if (next == nullptr) break;
      const Run run =
          run_around(first_ + (static_cast<const uint8_t*>(next) - are_left_alone.data()) * block);
      if (run.second - run.first >= long_run) runs.push_back(run);
      nth = ceil_div(run.second - first_, block);
    }
    runs.push_back(last);
    return runs;
  }

  static constexpr int fraction_bits = 8 * sizeof(Word) - 1 - Codec::exponent_bits;
  static constexpr Word smallest_normal = Word{1} << fraction_bits;
  static constexpr double least_noise = 4.0 / smallest_normal;

  /// A positive one reads as a subnormal, and a negative one as a NaN that no processor makes.
  static bool is_small_integer(Word word) {
    return word < smallest_normal || static_cast<Word>(~word) < smallest_normal / 4;
  }

  /// What the reference left alone may be another tensor, so it counts only if little else is there.
  uint64_t differing_in_integer_fields(const StoredKind& kind) const {
    uint64_t written = 0;
    for (uint64_t i = first_; i < end_ && written < enough_values; ++i) written += changed(i);
    const bool has_written = written == enough_values;
    const auto values = [&](ByteView side) {
      return side.empty() ? side : side.subspan(byte(first_), (end_ - first_) * sizeof(Word));
    };
    const IntegerFields are_integers = find_integer_fields(
        values(contents_.golden), has_written ? values(contents_.golden_before) : ByteView(), kind, pool_);
    if (std::ranges::none_of(are_integers, std::identity())) return 0;
    return count_if(
        [&](uint64_t i) { return are_integers[(i - first_) % are_integers.size()] && differs(i); });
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
    std::mutex mutex;
    for_each_chunk(pool_, end_ - first_, chunk_values, [&](uint64_t start, uint64_t stop) {
      uint64_t own_count = 0;
      double own_worst = 0;
      for (uint64_t i = first_ + start; i < first_ + stop; ++i) {
        if (!changed(i)) continue;
        ++own_count;
        if (typical != 0 && differs(i))
          own_worst = std::max(own_worst, error(i) / std::max(size(i), typical));
      }
      const std::lock_guard lock(mutex);
      count += own_count;
      worst = std::max(worst, own_worst);
    });
    const double noise = std::max(noise_margin * worst, least_noise);
    const double most = std::max(OwnSize::wrong_from, 2 * worst);
    return {typical, count < enough_values ? most : std::min(noise, most)};
  }

  /// A sum may cancel, so an error is held against the values around it too.
  /// It counts in the chunk that starts at `from`.
  uint64_t beyond_noise(const Written& written, uint64_t from) const {
    uint64_t count = 0;
    for (uint64_t start = from; start < std::min(from + chunk_values, end_); start += long_run) {
      const uint64_t stop = std::min(start + long_run, end_);
      if (!part(start, stop).differ()) continue;
      std::optional<double> around;
      for (uint64_t i = start; i < stop; ++i) {
        if (!differs(i)) continue;
        const double scale = size(i) == 0 ? written.median : size(i);
        if (error(i) <= std::max(written.noise * scale, Codec::from_magnitude(1))) continue;
        if (!around) around = part(start - std::min(start - first_, long_run), stop).median(false);
        count += error(i) > written.noise * *around;
      }
    }
    return count;
  }

  const Rule& rule_;
  const image::Layout& layout_;
  const Contents& contents_;
  uint64_t row_;
  uint64_t row_start_;
  uint64_t first_;
  uint64_t end_;
  ThreadPool* pool_;
};

struct Counts {
  std::atomic<uint64_t> integers = 0;
  std::atomic<uint64_t> strays = 0;
};

template <class Codec>
void count_in_row(const RuleMatch& match, const Contents& contents, const std::vector<StoredKind>& kinds,
                  bool is_launch, uint64_t row, ThreadPool* pool, Counts& counts) {
  constexpr uint64_t size = sizeof(typename Codec::Word);
  const uint64_t start = match.offset + row * match.layout.pitch();
  const uint64_t end = start + match.layout.row_bytes();
  auto next = std::ranges::upper_bound(kinds, start, {}, &StoredKind::start);
  for (uint64_t at = start; at < end;) {
    StoredKind kind = next == kinds.begin() ? StoredKind() : *std::prev(next);
    // A range that was placed behind a pointer may be one that another pointer reaches.
    kind.unknown |= kind.integers && kind.start < match.offset;
    const uint64_t stop = next == kinds.end() ? end : std::min(end, next++->start);
    const Floats<Codec> floats(match, contents, row, (at - start) / size, (stop - start) / size, pool);
    at = stop;
    if (!floats.differ()) continue;
    counts.integers += floats.differing_integers(kind);
    if (is_launch && !match.declared) counts.strays += floats.stray_writes();
  }
}

}  // namespace

std::optional<Violation> find_foreign_bytes(const RuleMatch& match, const Contents& contents,
                                            const std::vector<StoredKind>& kinds, bool is_launch,
                                            ThreadPool* pool) {
  const image::Layout& layout = match.layout;
  if (!is_floating(layout.element) || layout.values() == 0) return std::nullopt;
  Counts counts;
  // The threads share the rows, or else the one row's values.
  ThreadPool* const row_pool = layout.rows() == 1 ? pool : nullptr;
  const uint64_t rows_at_once = ceil_div(chunk_values, layout.width * layout.channels);
  for_each_chunk(row_pool == nullptr ? pool : nullptr, layout.rows(), rows_at_once,
                 [&](uint64_t first, uint64_t end) {
                   image::with_codec(layout.element, [&]<class Codec>(Codec) {
                     if constexpr (Codec::floating) {
                       for (uint64_t row = first; row < end; ++row)
                         count_in_row<Codec>(match, contents, kinds, is_launch, row, row_pool, counts);
                     }
                   });
                 });
  if (counts.strays != 0) {
    return Violation{"outside",
                     fmt::format("it changes values where the reference changes none ({}); if they "
                                 "belong to the tensor, give the rule a 'width'",
                                 counts.strays.load())};
  }
  if (counts.integers == 0) return std::nullopt;
  return Violation{"integers", fmt::format("integers differ ({}), which a limit on {} does not cover",
                                           counts.integers.load(), to_string(match.layout.element))};
}

}  // namespace lockstep::compare
