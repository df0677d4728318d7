#include "compare/metrics/tile.h"

#include <cmath>

#include "compare/metrics/half.h"

namespace lockstep::compare {
namespace {

constexpr size_t band_rows = 48;
constexpr size_t usual_stride = 256;

template <class Real, bool Odd, size_t Size>
void convolve(const Real* in, size_t step, const Real* weights, size_t taps, size_t count, Real* out) {
  using R = Register<Real, Size>;
  constexpr size_t group = std::min<size_t>(8, filter_chunk / R::lanes);
  for (const Real* end = in + count; in < end; in += group * R::lanes, out += group * R::lanes) {
    typename R::Type sums[group];
#pragma GCC unroll 8
    for (size_t i = 0; i < group; ++i) sums[i] = weights[0] * R::at(in + i * R::lanes);
    for (size_t k = 1; k < taps; ++k) {
#pragma GCC unroll 8
      for (size_t i = 0; i < group; ++i) {
        const typename R::Type after = R::at(in + k * step + i * R::lanes);
        const typename R::Type before = R::at(in - k * step + i * R::lanes);
        sums[i] += weights[k] * (Odd ? after - before : after + before);
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < group; ++i) R::at(out + i * R::lanes) = sums[i];
  }
}

template <class Real, bool Odd, class... Args>
void convolve_widest(Args... args) {
  vectorized_by_size<convolve<Real, Odd, 16>, convolve<Real, Odd, 32>, convolve<Real, Odd, 64>>(args...);
}

template <class Real>
bool all_finite(const Real* values, size_t count) {
  uint32_t others = 0;
  for (size_t i = 0; i < count; ++i) others += !(std::abs(values[i]) <= std::numeric_limits<Real>::max());
  return others == 0;
}

template <class Real, size_t Channels>
void take_every(const Real* values, size_t count, Real* __restrict out) {
  for (size_t i = 0; i < count; ++i) out[i] = values[i * Channels];
}

template <class Real>
void take_channel(const Real* values, size_t channels, size_t count, Real* out) {
  if (channels == 3) return vectorized<take_every<Real, 3>>(values, count, out);
  if (channels == 4) return vectorized<take_every<Real, 4>>(values, count, out);
  for (size_t i = 0; i < count; ++i) out[i] = values[i * channels];
}

}  // namespace

template <class Real>
void Filter<Real>::apply(const Real* in, size_t step, size_t count, Real* out) const {
  if (odd) return convolve_widest<Real, true>(in, step, weights.data(), weights.size(), count, out);
  convolve_widest<Real, false>(in, step, weights.data(), weights.size(), count, out);
}

std::vector<double> gaussian(double sigma, size_t radius) {
  std::vector<double> weights(radius + 1);
  double sum = -1;
  for (size_t k = 0; k <= radius; ++k) {
    // C libraries differ in a double's last bit. With 11 bits to spare, every system gets the same weights.
    const long double exponent = -static_cast<double>(k * k) / (2 * sigma * sigma);
    weights[k] = static_cast<double>(std::exp(exponent));
    sum += 2 * weights[k];
  }
  for (double& weight : weights) weight /= sum;
  return weights;
}

template <class Real>
Tile<Real>::Tile(const Comparison& comparison, size_t border, size_t channels)
    : comparison_(comparison),
      reader_(comparison),
      border_(border),
      stride_(round_up(std::min(std::max(usual_stride, 4 * border), comparison.layout.width + 2 * border),
                       filter_chunk)),
      most_rows_(std::min(band_rows, comparison.layout.height) + 2 * border),
      states_(stride_ * most_rows_) {
  golden.assign(channels, Plane<Real>(stride_, most_rows_));
  actual = golden;
}

template <class Real>
size_t Tile<Real>::bands(const image::Layout& layout) {
  return layout.width == 0 ? 0 : ceil_div(layout.height, band_rows) * layout.depth;
}

template <class Real>
size_t Tile<Real>::columns() const {
  return ceil_div(comparison_.layout.width, stride_ - 2 * border_);
}

template <class Real>
void Tile<Real>::read(size_t band, size_t column, std::span<const uint32_t> channels) {
  const image::Layout& layout = comparison_.layout;
  const uint64_t bands_in_slice = ceil_div(layout.height, band_rows);
  const uint64_t slice = band / bands_in_slice * layout.height;
  const uint64_t top = band % bands_in_slice * band_rows;
  const uint64_t left = column * (stride_ - 2 * border_);
  width_ = std::min(stride_ - 2 * border_, layout.width - left);
  height_ = std::min(band_rows, layout.height - top);
  first_pixel_ = (slice + top) * layout.width + left;
  equal_ = true;

  const uint64_t first = left - std::min(left, border_);
  const uint64_t end = std::min(layout.width, left + width_ + border_);
  const size_t longest = BlockReader::most_pixels(layout);
  for (size_t y = 0; y < height_ + 2 * border_; ++y) {
    const uint64_t row = slice + std::clamp(top + y, border_, layout.height - 1 + border_) - border_;
    for (uint64_t x = first; x < end; x += longest) {
      read_run({row * layout.width + x, std::min(longest, end - x)}, channels, x + border_ - left, y);
    }
    repeat_edges(first + border_ - left, end + border_ - left, y);
  }
}

template <class Real>
void Tile<Real>::read_run(const PixelRun& run, std::span<const uint32_t> channels, size_t x, size_t y) {
  const image::Layout& layout = comparison_.layout;
  const Block block = reader_.read(run);
  const uint64_t offset = layout.offset(run.first_pixel % layout.width, run.first_pixel / layout.width);
  const auto decode = [&](ByteView contents, AlignedVector<Real>& decoded, std::vector<Plane<Real>>& planes) {
    decoded.resize(block.count);
    const uint8_t* values = &contents[offset];
    const size_t done =
        layout.element == image::Element::f16 ? decode_halves(values, block.count, decoded.data()) : 0;
    image::decode(layout.element, values + done * sizeof(uint16_t), block.count - done,
                  decoded.data() + done);
    for (size_t i = 0; i < channels.size(); ++i) {
      take_channel(&decoded[channels[i]], layout.channels, run.pixels, planes[i].row(y) + x);
    }
    return vectorized<all_finite<Real>>(decoded.data(), block.count);
  };
  const bool golden_finite = decode(comparison_.contents.golden, decoded_golden_, golden);
  const bool actual_finite = decode(comparison_.contents.actual, decoded_actual_, actual);

  const bool plain = golden_finite && actual_finite && block.keep == nullptr;
  PixelState* states = &states_[y * stride_ + x];
  std::fill_n(states, run.pixels, plain ? PixelState::counts : PixelState::left_out);
  for (size_t i = 0; i < channels.size(); ++i) {
    Real* expected = golden[i].row(y) + x;
    Real* found = actual[i].row(y) + x;
    for (size_t pixel = 0; !plain && pixel < run.pixels; ++pixel) {
      Real& a = expected[pixel];
      Real& b = found[pixel];
      if (block.keep == nullptr || block.keep[pixel * layout.channels + channels[i]] != 0) {
        const bool comparable =
            (std::isfinite(a) && std::isfinite(b)) || a == b || (std::isnan(a) && std::isnan(b));
        states[pixel] =
            std::max(states[pixel], comparable ? PixelState::counts : PixelState::non_finite_mismatch);
      } else {
        b = a;
      }
      if (!std::isfinite(a)) a = 0;
      if (!std::isfinite(b)) b = 0;
    }
    equal_ = equal_ && std::memcmp(expected, found, run.pixels * sizeof(Real)) == 0;
  }
}

template <class Real>
void Tile<Real>::repeat_edges(size_t first, size_t end, size_t y) {
  for (auto* side : {&golden, &actual}) {
    for (Plane<Real>& plane : *side) {
      Real* row = plane.row(y);
      std::fill(row, row + first, row[first]);
      std::fill(row + end, row + stride_, row[end - 1]);
    }
  }
}

template struct Filter<float>;
template struct Filter<double>;
template class Tile<float>;
template class Tile<double>;

}  // namespace lockstep::compare
