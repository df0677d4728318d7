#pragma once

// How far one typed image or buffer is from another. compare/README.md defines each figure.
// No result depends on the number of threads or on the processor's vector instructions.

#include <limits>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "image/layout.h"

namespace lockstep {
class ThreadPool;
}

namespace lockstep::compare {

/// The same pixels of every slice. It may reach past the image.
struct Rectangle {
  uint64_t x = 0;
  uint64_t y = 0;
  uint64_t width = 0;
  uint64_t height = 0;
};

/// An absolute error, or with `of_peak` a fraction of the peak.
struct Threshold {
  double error = 0;
  bool of_peak = false;
  friend bool operator==(const Threshold&, const Threshold&) = default;
};

/// `automatic` is HDR for floating elements and LDR for the rest.
enum class FlipRange : uint8_t { automatic, ldr, hdr };

/// When to find Metrics::own_size. `if_in_doubt` leaves it out where less work shows that the data is not
/// mostly wrong, and has no enormous error.
enum class SizeCheck : uint8_t { never, if_in_doubt, always };

struct MetricOptions {
  std::vector<uint32_t> channels;  ///< Those that count; empty for all.
  std::vector<Rectangle> masks;    ///< Pixels that do not count.
  /// Count only values that either side changed, or that differ. Needs `golden_before`.
  bool only_changed = false;
  std::optional<double> peak;    ///< Otherwise max(1, the largest finite golden magnitude that counts).
  bool peak_is_largest = false;  ///< That magnitude is the peak even if it is under 1, unless it is 0.
  std::vector<Threshold> thresholds;
  uint32_t worst_pixels = 8;

  SizeCheck own_size = SizeCheck::never;
  bool ssim = false;
  bool flip = false;  ///< Of the first three channels that count, as RGB; one channel is grey.
  FlipRange flip_range = FlipRange::automatic;
  double pixels_per_degree = 67.0206;  ///< A 0.7 m wide 4K monitor seen from 0.7 m.
  bool keep_flip_map = false;

  ThreadPool* pool = nullptr;  ///< Without one, all work is done on the calling thread.
};

/// Each view holds at least Layout::bytes(), at any alignment.
struct Contents {
  ByteView golden;
  ByteView actual;
  ByteView golden_before;  ///< Before the step; empty if unknown.
  ByteView actual_before;  ///< Empty if it is the same as `golden_before`.
};

/// How contents differ as plain bytes.
struct ByteCounts {
  uint64_t differing = 0;
  uint64_t first = 0;  ///< The first that differs, if any does.
  /// With `golden_before`: the differing bytes that only the golden step changed, and only the engine.
  uint64_t missed = 0;
  uint64_t extra = 0;
  uint64_t pixels = 0;  ///< Those that differ, if they were given a size.

  /// Takes in the counts of other bytes of the same contents.
  void add(const ByteCounts& more);
};

struct Position {
  uint64_t x = 0;
  uint64_t y = 0;
  uint64_t z = 0;
  friend bool operator==(const Position&, const Position&) = default;
};

/// Both corners are inside.
struct Box {
  Position first;
  Position last;
  friend bool operator==(const Box&, const Box&) = default;
};

/// A differing pixel, and the values of its worst channel.
struct WorstPixel {
  Position at;
  uint32_t channel = 0;
  double golden = 0;
  double actual = 0;
  uint64_t golden_bits = 0;
  uint64_t actual_bits = 0;
  double error = 0;  ///< Absolute; infinite for a non-finite mismatch.
};

/// Values that are NaN or infinite. These cover the whole layout: no mask or choice of channels hides one.
struct NonFinite {
  uint64_t golden = 0;
  uint64_t actual = 0;
  uint64_t introduced = 0;  ///< The golden is finite and the actual is not.
  uint64_t lost = 0;        ///< The actual is finite and the golden is not.
  uint64_t changed = 0;     ///< A NaN against an infinity, or infinities of opposite sign.

  /// No tolerance may pass these. Two NaNs that differ only in their bits are not among them.
  uint64_t mismatched() const { return introduced + lost + changed; }
};

/// How many of the compared values each side changed in the step.
struct Writes {
  uint64_t golden = 0;
  uint64_t actual = 0;
  uint64_t missed = 0;  ///< The golden step changed them and the engine did not.
  uint64_t extra = 0;   ///< The engine changed them and the golden step did not.
};

/// The values whose error is above a threshold.
struct Outliers {
  Threshold threshold;
  uint64_t values = 0;  ///< A non-finite mismatch is above every threshold.
  double share = 0;     ///< From 0 to 1.
};

struct Flip {
  double mean = 0;
  double max = 0;
  bool hdr = false;
  double first_exposure = 0;  ///< In stops. Exposures are for HDR only.
  double last_exposure = 0;
  uint32_t exposures = 0;
  std::vector<float> map;  ///< One error for each pixel, with `keep_flip_map`.
};

/// The most steps that a bucket of the histogram holds: 0, 1, 2, 4, 8 and so on. Bucket 4 is 5 to 8 steps.
constexpr uint64_t bucket_limit(size_t bucket) {
  return bucket == 0 ? 0 : bucket > 64 ? UINT64_MAX : uint64_t{1} << (bucket - 1);
}

/// The errors, held against the sizes of the values that they are in. The sizes here are golden magnitudes
/// that are not zero.
struct OwnSize {
  /// A value is *wrong* if it is off by more than this share of its size, and by more than one step. A golden
  /// zero takes the median as its size.
  static constexpr double wrong_from = 0.25;
  /// Gaussian noise reaches this when it is a fifth of the signal, far beyond any rounding.
  static constexpr double most_wrong_weight = 0.125;
  /// No error is enormous up to this many times `usual_peak`.
  static constexpr double enormous_factor = 128;

  uint64_t values = 0;  ///< Those that have a size, or are wrong.
  uint64_t wrong = 0;
  /// The sum of the wrong values' errors over the sum of all sizes, with every term capped at `usual_peak`.
  double wrong_weight = 0;
  double median = 0;      ///< Rounded down to a power of two.
  double usual_peak = 0;  ///< The largest but for the top hundredth, rounded likewise.
  double largest = 0;
  double largest_wrong_error = 0;

  bool is_mostly_wrong() const { return 2 * wrong > values || wrong_weight > most_wrong_weight; }
};

struct Metrics {
  /// What was compared: the chosen channels, outside the masks, and changed if `only_changed`. May be 0.
  uint64_t pixels = 0;
  uint64_t values = 0;
  /// The compared pixels and values whose bits differ.
  uint64_t differing_pixels = 0;
  uint64_t differing_values = 0;
  uint64_t differing_padding = 0;  ///< Bytes between rows. They have no type, so no tolerance covers them.

  // Errors are over the values that count and are finite on both sides. All are finite but `psnr`.
  double peak = 1;
  double max_abs = 0;
  double mean_abs = 0;
  double max_rel = 0;  ///< |actual - golden| / |golden|; 1 where only the golden is zero.
  double mean_rel = 0;
  double rmse = 0;
  double psnr = std::numeric_limits<double>::infinity();  ///< In dB; infinite when there is no error.
  uint64_t max_steps = 0;                ///< Ulps, or code steps. The two zeros are 0 steps apart.
  std::vector<uint64_t> step_histogram;  ///< See bucket_limit(). It ends with the last bucket in use.
  std::vector<Outliers> outliers;        ///< One for each of MetricOptions::thresholds.

  NonFinite non_finite;
  std::optional<Writes> writes;   ///< With `golden_before`.
  std::optional<Box> box;         ///< Around the differing pixels.
  std::vector<WorstPixel> worst;  ///< Differing pixels, the largest error first; ties in memory order.

  std::optional<double> ssim;
  std::optional<Flip> flip;
  std::optional<OwnSize> own_size;

  /// Whether the exact policy would pass what counts.
  bool identical() const {
    return differing_values == 0 && differing_padding == 0 && non_finite.mismatched() == 0;
  }
};

/// Throws Error for a bad layout, short contents, a channel that is not there, or a peak that is not
/// positive. `bytes` gets the counts over all of the layout, which cost less here than in a pass of their
/// own.
Metrics measure(const image::Layout& layout, const Contents& contents, const MetricOptions& options = {},
                ByteCounts* bytes = nullptr);

}  // namespace lockstep::compare
