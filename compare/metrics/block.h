#pragma once

// The unit of work of every metric: a run of pixels that fits the first-level cache, and which of its values
// count.

#include <algorithm>
#include <functional>

#include "compare/metrics/metrics.h"

namespace lockstep::compare {

/// The arguments of measure(), once checked.
struct Comparison {
  const image::Layout& layout;
  const Contents& contents;
  const MetricOptions& options;

  Position position(uint64_t pixel) const {
    const uint64_t row = pixel / layout.width;
    return {pixel % layout.width, row % layout.height, row / layout.height};
  }
  /// The channels that count, in the order given, each once.
  std::vector<uint32_t> channels() const;
  /// Calls `body` for each i in [0, count), on the pool if there is one.
  void for_each(size_t count, const std::function<void(size_t)>& body) const;
};

/// Pixels that are next to each other in memory. They span rows only where rows have no padding.
struct PixelRun {
  uint64_t first_pixel = 0;
  size_t pixels = 0;
};

/// Calls `body(start, pixels_before, pixels)` for each part of the run that lies in one row.
template <class Body>
void for_each_row(const Comparison& comparison, const PixelRun& run, Body body) {
  Position at = comparison.position(run.first_pixel);
  for (size_t done = 0; done < run.pixels; at.x = 0) {
    const size_t pixels = std::min<uint64_t>(run.pixels - done, comparison.layout.width - at.x);
    body(at, done, pixels);
    done += pixels;
    if (++at.y == comparison.layout.height) at = {0, 0, at.z + 1};
  }
}

/// The words of a run. 10:10:10:2 is unpacked to four 16-bit words.
struct Block {
  size_t count = 0;  ///< Of values; at most 65,535.
  const uint8_t* golden = nullptr;
  const uint8_t* actual = nullptr;
  const uint8_t* keep = nullptr;  ///< 1 for each value that counts, else 0; null if all count.
  Writes writes;
};

/// One for each thread. A block lasts until the next read.
class BlockReader {
 public:
  explicit BlockReader(const Comparison& comparison);

  /// The longest run that may be read.
  static size_t most_pixels(const image::Layout& layout);
  Block read(const PixelRun& run);

 private:
  const uint8_t* words(ByteView contents, const PixelRun& run, std::vector<uint16_t>& unpacked) const;
  void select(const PixelRun& run);

  const Comparison& comparison_;
  Bytes chosen_channels_;  ///< `keep` for the longest run, before masks; empty if all values count.
  Bytes keep_;
  std::vector<uint16_t> unpacked_[4];
};

/// Sums are added run by run within a section of the pixels, and then section by section. Both are cut by the
/// layout alone, so that no figure depends on the number of threads.
inline uint64_t section_pixels(const image::Layout& layout) {
  constexpr uint64_t section_values = 1 << 20;
  return round_up(section_values / layout.channels, BlockReader::most_pixels(layout));
}

/// A task is what a thread takes at a time: the runs that start in one share of a section, which fits the
/// second-level cache.
inline constexpr uint64_t tasks_in_section = 16;

/// Where the task's share starts, or Layout::pixels() if that is less.
inline uint64_t task_start(const image::Layout& layout, uint64_t task) {
  const uint64_t section = section_pixels(layout);
  return std::min(layout.pixels(), task * section / tasks_in_section);
}

inline uint64_t task_count(const image::Layout& layout) {
  return ceil_div(layout.pixels() * tasks_in_section, section_pixels(layout));
}

template <class Body>
void for_each_run(const image::Layout& layout, uint64_t task, Body body) {
  const uint64_t longest = BlockReader::most_pixels(layout);
  const bool padded = layout.pitch() != layout.row_bytes();
  const uint64_t first_task = round_down(task, tasks_in_section);
  const uint64_t section_end = task_start(layout, first_task + tasks_in_section);
  const uint64_t start = task_start(layout, task);
  const uint64_t end = task_start(layout, task + 1);
  // Runs follow each other from the start of the section, and of each padded row.
  const uint64_t origin =
      std::max(task_start(layout, first_task), padded ? round_down(start, layout.width) : 0);
  for (uint64_t pixel = origin + round_down(start - origin, longest); pixel < end;) {
    const PixelRun run{pixel, std::min({longest, section_end - pixel,
                                        padded ? layout.width - pixel % layout.width : longest})};
    if (pixel >= start) body(run);
    pixel += run.pixels;
  }
}

/// How many bytes are above `limit`. None is above 127.
size_t count_bytes_over(const uint8_t* bytes, size_t count, int8_t limit);
inline size_t count_flags(const uint8_t* flags, size_t count) {
  return count_bytes_over(flags, count, 0);
}
/// How many pixels have a flag set.
size_t count_flagged_pixels(const uint8_t* flags, size_t pixels, size_t channels);

}  // namespace lockstep::compare
