#pragma once

// What SSIM and FLIP share: tiles with a border, small enough for the second-level cache, and separable
// filters.

#include <span>

#include "compare/metrics/block.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {

/// Rows of planes are a multiple of this long, and filters take multiples of it.
inline constexpr size_t filter_chunk = 64;

/// Rows of values. Filters may read up to a row before the first and after the last.
template <class Real>
class Plane {
 public:
  Plane(size_t stride, size_t rows) : stride_(stride), storage_(stride * (rows + 2)) {}

  Real* row(size_t y) { return storage_.data() + (y + 1) * stride_; }

 private:
  size_t stride_;
  AlignedVector<Real> storage_;
};

/// Weights from the centre outwards. An odd filter has the opposite sign before the centre.
template <class Real>
struct Filter {
  std::vector<Real> weights;
  bool odd = false;

  /// Filters `count` values, whose neighbours are `step` apart.
  void apply(const Real* in, size_t step, size_t count, Real* out) const;
};

/// exp(-k² / 2σ²) for k from 0 to `radius`, scaled so that both sides sum to 1.
std::vector<double> gaussian(double sigma, size_t radius);

enum class PixelState : uint8_t { left_out, counts, non_finite_mismatch };

/// Up to three channels of one part of a slice, on both sides. Past the image's edge, its last pixel repeats.
/// A value that does not count is the golden's on both sides, and a non-finite one is 0.
template <class Real>
class Tile {
 public:
  Tile(const Comparison& comparison, size_t border, size_t channels);

  /// A band is a row of tiles. Their size depends on nothing but the layout and the border.
  static size_t bands(const image::Layout& layout);
  size_t columns() const;
  void read(size_t band, size_t column, std::span<const uint32_t> channels);

  size_t stride() const { return stride_; }
  /// Without the border.
  size_t width() const { return width_; }
  size_t height() const { return height_; }
  size_t most_rows() const { return most_rows_; }
  /// The index in the whole layout of the first pixel inside the border.
  uint64_t first_pixel() const { return first_pixel_; }
  bool equal() const { return equal_; }
  /// The states of a row inside the border.
  const PixelState* states(size_t y) const { return &states_[(y + border_) * stride_ + border_]; }

  /// One for each channel, border included.
  std::vector<Plane<Real>> golden;
  std::vector<Plane<Real>> actual;

 private:
  void read_run(const PixelRun& run, std::span<const uint32_t> channels, size_t x, size_t y);
  void repeat_edges(size_t first, size_t end, size_t y);

  const Comparison& comparison_;
  BlockReader reader_;
  size_t border_;
  size_t stride_;
  size_t most_rows_;
  size_t width_ = 0;
  size_t height_ = 0;
  uint64_t first_pixel_ = 0;
  bool equal_ = true;
  std::vector<PixelState> states_;
  AlignedVector<Real> decoded_golden_;
  AlignedVector<Real> decoded_actual_;
};

}  // namespace lockstep::compare
