#include "compare/metrics/metrics.h"

#include <cmath>

#include "base/error.h"
#include "compare/metrics/byte_counts.h"
#include "compare/metrics/flip.h"
#include "compare/metrics/kernel.h"
#include "compare/metrics/own_size.h"
#include "compare/metrics/ssim.h"

namespace lockstep::compare {
namespace {

void check(const image::Layout& layout, const Contents& contents, const MetricOptions& options) {
  validate(layout);
  const auto check_size = [&](ByteView bytes, std::string_view name) {
    if (bytes.size() >= layout.bytes()) return;
    fail("{} needs {} bytes, but the {} has {}", to_string(layout), layout.bytes(), name, bytes.size());
  };
  check_size(contents.golden, "golden");
  check_size(contents.actual, "actual");
  if (options.only_changed || !contents.golden_before.empty() || !contents.actual_before.empty()) {
    check_size(contents.golden_before, "golden state before the step");
  }
  if (!contents.actual_before.empty()) check_size(contents.actual_before, "actual state before the step");
  for (const uint32_t channel : options.channels) {
    if (channel >= layout.channels) fail("{} has no channel {}", format_name(layout), channel);
  }
  if (options.peak && !(*options.peak > 0 && std::isfinite(*options.peak))) {
    fail("the peak must be a positive number, not {}", *options.peak);
  }
  for (const Threshold& threshold : options.thresholds) {
    if (!(threshold.error >= 0)) fail("a threshold must be 0 or more, not {}", threshold.error);
  }
}

double found_peak(double largest_golden, const MetricOptions& options) {
  return options.peak_is_largest && largest_golden != 0 ? largest_golden : std::max(1.0, largest_golden);
}

double largest_golden(const Comparison& comparison) {
  std::vector<double> largest(task_count(comparison.layout));
  comparison.for_each(largest.size(), [&](size_t task) {
    BlockReader reader(comparison);
    const auto kernel = Kernel::create(comparison.layout, {});
    double most = 0;
    for_each_run(comparison.layout, task, [&](const PixelRun& run) {
      most = std::max(most, kernel->largest_golden(reader.read(run)));
    });
    largest[task] = most;
  });
  return largest.empty() ? 0 : std::ranges::max(largest);
}

/// A threshold that is a fraction of an unknown peak costs one more pass over the golden.
std::vector<double> absolute_thresholds(const Comparison& comparison) {
  std::optional<double> peak = comparison.options.peak;
  std::vector<double> thresholds;
  for (const Threshold& threshold : comparison.options.thresholds) {
    if (threshold.of_peak && !peak) peak = found_peak(largest_golden(comparison), comparison.options);
    thresholds.push_back(threshold.of_peak ? threshold.error * *peak : threshold.error);
  }
  return thresholds;
}

void extend(std::optional<Box>& box, const Box& more) {
  if (!box) box = more;
  box->first = {std::min(box->first.x, more.first.x), std::min(box->first.y, more.first.y),
                std::min(box->first.z, more.first.z)};
  box->last = {std::max(box->last.x, more.last.x), std::max(box->last.y, more.last.y),
               std::max(box->last.z, more.last.z)};
}

void extend(std::optional<Box>& box, const Comparison& comparison, const PixelRun& run,
            const uint8_t* differing) {
  const size_t channels = comparison.layout.channels;
  for_each_row(comparison, run, [&](const Position& start, size_t before, size_t pixels) {
    const uint8_t* row = differing + before * channels;
    const auto* first = static_cast<const uint8_t*>(std::memchr(row, 1, pixels * channels));
    if (first == nullptr) return;
    const uint8_t* end = row + pixels * channels;
    while (end - first > 8 && load<uint64_t>(end - 8) == 0) end -= 8;
    while (end[-1] == 0) --end;
    extend(box, {{start.x + (first - row) / channels, start.y, start.z},
                 {start.x + (end - 1 - row) / channels, start.y, start.z}});
  });
}

void add(Writes& sum, const Writes& more) {
  sum.golden += more.golden;
  sum.actual += more.actual;
  sum.missed += more.missed;
  sum.extra += more.extra;
}

/// The `most` items with the largest errors, the largest first. Among equals, those that came first stay.
template <class Item>
struct Worst {
  size_t most = 0;
  std::vector<Item> items;

  bool takes(double error) const { return items.size() < most || (most != 0 && error > items.back().error); }
  void offer(const Item& item) {
    if (!takes(item.error)) return;
    if (items.size() == most) items.pop_back();
    items.insert(std::ranges::upper_bound(items, item.error, std::greater{}, &Item::error), item);
  }
};

struct DifferingRun {
  PixelRun run;
  double error = 0;
};

/// What some tasks found.
struct Part {
  BlockSums tally;
  uint64_t pixels = 0;
  uint64_t values = 0;
  uint64_t differing_pixels = 0;
  uint64_t differing_values = 0;
  uint64_t suspects = 0;  ///< Counted only for SizeCheck::if_in_doubt.
  ByteCounts bytes;
  Writes writes;
  std::optional<Box> box;
  Worst<DifferingRun> worst_runs;  ///< The N worst pixels lie in the N worst runs.
  /// For one task, those of each run that differs; for more, those of each section.
  std::vector<RoundedSums> sums;

  /// Takes in the next task.
  void add(const Part& next, bool starts_section) {
    tally.add(next.tally);
    pixels += next.pixels;
    values += next.values;
    differing_pixels += next.differing_pixels;
    differing_values += next.differing_values;
    suspects += next.suspects;
    bytes.add(next.bytes);
    compare::add(writes, next.writes);
    if (next.box) extend(box, *next.box);
    for (const DifferingRun& run : next.worst_runs.items) worst_runs.offer(run);
    if (starts_section) sums.emplace_back();
    RoundedSums section = sums.back();  // It stays in registers.
    for (const RoundedSums& more : next.sums) section.add(more);
    sums.back() = section;
  }
};

/// With the padding that follows its pixels.
ByteCounts count_task_bytes(const Comparison& comparison, size_t task) {
  const image::Layout& layout = comparison.layout;
  const auto first_byte = [&](uint64_t of) {
    const uint64_t pixel = task_start(layout, of);
    return pixel == layout.pixels() ? layout.bytes()
                                    : layout.offset(pixel % layout.width, pixel / layout.width);
  };
  const uint64_t start = first_byte(task);
  ByteCounts counts = count_bytes(slice(comparison.contents, start, first_byte(task + 1) - start));
  counts.first += start;
  return counts;
}

Part measure_part(const Comparison& comparison, const std::vector<double>& thresholds, size_t task) {
  const size_t channels = comparison.layout.channels;
  BlockReader reader(comparison);
  const auto kernel = Kernel::create(comparison.layout, thresholds);
  Part part{.worst_runs = {comparison.options.worst_pixels}};
  part.tally.over_threshold.resize(thresholds.size());
  for_each_run(comparison.layout, task, [&](const PixelRun& run) {
    Block block = reader.read(run);
    const size_t values = block.keep != nullptr ? count_flags(block.keep, block.count) : block.count;
    if (values == block.count) block.keep = nullptr;
    part.values += values;
    part.pixels +=
        block.keep != nullptr ? count_flagged_pixels(block.keep, run.pixels, channels) : run.pixels;
    add(part.writes, block.writes);
    const std::optional<double> error = kernel->add(block, part.tally);
    if (!error) return;
    part.differing_pixels += count_flagged_pixels(kernel->differing(), run.pixels, channels);
    part.differing_values += count_flags(kernel->differing(), block.count);
    extend(part.box, comparison, run, kernel->differing());
    if (comparison.options.own_size == SizeCheck::if_in_doubt) part.suspects += kernel->suspects(block);
    part.worst_runs.offer({run, *error});
    part.sums.push_back(kernel->sums());
  });
  return part;
}

Part measure_all(const Comparison& comparison, bool counts_bytes) {
  const std::vector<double> thresholds = absolute_thresholds(comparison);
  Part all{.worst_runs = {comparison.options.worst_pixels}};
  all.tally.over_threshold.resize(thresholds.size());
  // This bounds the sums that wait for their turn.
  constexpr uint64_t most_tasks = 512;
  const uint64_t tasks = task_count(comparison.layout);
  for (uint64_t first = 0; first < tasks; first += most_tasks) {
    std::vector<Part> parts(std::min(most_tasks, tasks - first));
    comparison.for_each(parts.size(), [&](size_t nth) {
      parts[nth] = measure_part(comparison, thresholds, first + nth);
      if (counts_bytes) parts[nth].bytes = count_task_bytes(comparison, first + nth);
    });
    for (size_t nth = 0; nth < parts.size(); ++nth)
      all.add(parts[nth], (first + nth) % tasks_in_section == 0);
  }
  return all;
}

void read_values(const Comparison& comparison, WorstPixel& pixel) {
  const image::Element element = comparison.layout.element;
  const uint64_t offset = comparison.layout.offset(pixel.at.x, pixel.at.y, pixel.at.z);
  const uint8_t* golden = comparison.contents.golden.data() + offset;
  const uint8_t* actual = comparison.contents.actual.data() + offset;
  pixel.golden = channel_value(element, golden, pixel.channel);
  pixel.actual = channel_value(element, actual, pixel.channel);
  pixel.golden_bits = channel_bits(element, golden, pixel.channel);
  pixel.actual_bits = channel_bits(element, actual, pixel.channel);
}

std::vector<WorstPixel> worst_pixels(const Comparison& comparison, std::vector<DifferingRun> runs) {
  const uint32_t channels = comparison.layout.channels;
  if (runs.empty()) return {};
  std::ranges::sort(runs, {}, [](const DifferingRun& differing) { return differing.run.first_pixel; });

  BlockReader reader(comparison);
  const auto kernel = Kernel::create(comparison.layout, {});
  Worst<WorstPixel> worst{comparison.options.worst_pixels};
  for (const DifferingRun& differing : runs) {
    if (!worst.takes(differing.error)) continue;
    BlockSums unused;
    kernel->add(reader.read(differing.run), unused);
    const uint8_t* flags = kernel->differing();
    for (size_t pixel = 0; pixel < differing.run.pixels; ++pixel) {
      WorstPixel found{.error = -1};
      for (uint32_t channel = 0; channel < channels; ++channel) {
        const size_t value = pixel * channels + channel;
        if (flags[value] == 0 || kernel->error(value) <= found.error) continue;
        found.channel = channel;
        found.error = kernel->error(value);
      }
      if (found.error < 0 || !worst.takes(found.error)) continue;
      found.at = comparison.position(differing.run.first_pixel + pixel);
      worst.offer(found);
      if (!worst.takes(differing.error)) break;
    }
  }
  for (WorstPixel& pixel : worst.items) read_values(comparison, pixel);
  return worst.items;
}

uint64_t differing_padding(const image::Layout& layout, const Contents& contents) {
  const uint64_t padding = layout.pitch() - layout.row_bytes();
  uint64_t count = 0;
  for (uint64_t at = layout.row_bytes(); padding != 0 && at < layout.bytes(); at += layout.pitch()) {
    if (std::memcmp(&contents.golden[at], &contents.actual[at], padding) == 0) continue;
    for (uint64_t i = at; i < at + padding; ++i) count += contents.golden[i] != contents.actual[i];
  }
  return count;
}

void set_errors(Metrics& metrics, const Part& all, const MetricOptions& options) {
  const BlockSums& tally = all.tally;
  metrics.non_finite = tally.non_finite;
  metrics.peak = options.peak.value_or(found_peak(tally.largest_golden, options));
  metrics.max_abs = tally.max_abs;
  metrics.max_rel = tally.max_rel;
  metrics.max_steps = tally.max_steps;

  const uint64_t finite = metrics.values - tally.left_out;
  if (tally.max_abs != 0) {
    RoundedSums sums;
    for (const RoundedSums& section : all.sums) sums.add(section);
    const long double rmse = std::sqrt(sums.squares / finite);
    // Rounding must not lift a mean above the largest, nor to infinity.
    metrics.mean_abs = static_cast<double>(std::min<long double>(sums.abs / finite, tally.max_abs));
    metrics.mean_rel = static_cast<double>(std::min<long double>(sums.rel / finite, tally.max_rel));
    metrics.rmse = static_cast<double>(std::min<long double>(rmse, tally.max_abs));
    metrics.psnr = static_cast<double>(20 * std::log10(metrics.peak / rmse));
  }
  for (uint64_t rest = finite; rest != 0;) {
    const size_t bucket = metrics.step_histogram.size();
    const uint64_t over = bucket < tally.over_bucket.size() ? tally.over_bucket[bucket] : 0;
    metrics.step_histogram.push_back(rest - over);
    rest = over;
  }
  for (size_t i = 0; i < options.thresholds.size(); ++i) {
    const uint64_t over = tally.over_threshold[i] + tally.mismatched;
    const double share =
        over == 0 ? 0 : static_cast<double>(over) / static_cast<double>(finite + tally.mismatched);
    metrics.outliers.push_back({options.thresholds[i], over, share});
  }
}

}  // namespace

Metrics measure(const image::Layout& layout, const Contents& contents, const MetricOptions& options,
                ByteCounts* bytes) {
  check(layout, contents, options);
  const Comparison comparison{layout, contents, options};
  Part all = measure_all(comparison, bytes != nullptr);
  if (bytes != nullptr) *bytes = all.bytes;

  Metrics metrics;
  metrics.pixels = all.pixels;
  metrics.values = all.values;
  metrics.differing_pixels = all.differing_pixels;
  metrics.differing_values = all.differing_values;
  if (!contents.golden_before.empty()) metrics.writes = all.writes;
  metrics.box = all.box;
  set_errors(metrics, all, options);
  metrics.differing_padding = differing_padding(layout, contents);
  metrics.worst = worst_pixels(comparison, std::move(all.worst_runs.items));
  metrics.own_size = own_size(comparison, metrics, all.suspects);
  if (options.ssim) metrics.ssim = ssim(comparison, metrics.peak);
  if (options.flip) metrics.flip = flip(comparison, metrics.peak);
  return metrics;
}

}  // namespace lockstep::compare
