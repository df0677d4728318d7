#include "compare/metrics/flip.h"

#include <numbers>

#include "base/error.h"
#include "compare/metrics/flip_color.h"
#include "compare/metrics/tile.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

using std::numbers::pi;

/// Weights that are too small to change a float are dropped.
Filter<float> to_filter(const std::vector<double>& weights, double scale = 1) {
  Filter<float> filter;
  for (const double weight : weights) filter.weights.push_back(static_cast<float>(weight * scale));
  while (filter.weights.size() > 1 && std::abs(filter.weights.back()) < 1e-8F) filter.weights.pop_back();
  return filter;
}

/// The eye's contrast sensitivity, and the detectors of edges and points, each as one axis of a separable
/// filter.
struct Filters {
  size_t radius;
  Filter<float> achromatic, red_green, blue_yellow_wide, blue_yellow_narrow;
  Filter<float> smooth, slope, curvature;

  explicit Filters(double pixels_per_degree) {
    // The paper's Gaussians are a sqrt(π / b) exp(-π² x² / b), with x in degrees.
    const auto sigma = [&](double b) { return std::sqrt(b / 2) / pi * pixels_per_degree; };
    radius = static_cast<size_t>(std::ceil(3 * sigma(0.04)));
    achromatic = to_filter(gaussian(sigma(0.0047), radius));
    red_green = to_filter(gaussian(sigma(0.0053), radius));

    const std::vector<double> wide = gaussian(sigma(0.04), radius);
    const std::vector<double> narrow = gaussian(sigma(0.025), radius);
    const double wide_volume = 34.1 * std::sqrt(pi / 0.04) / (wide[0] * wide[0]);
    const double narrow_volume = 13.5 * std::sqrt(pi / 0.025) / (narrow[0] * narrow[0]);
    blue_yellow_wide = to_filter(wide, std::sqrt(wide_volume / (wide_volume + narrow_volume)));
    blue_yellow_narrow = to_filter(narrow, std::sqrt(narrow_volume / (wide_volume + narrow_volume)));
    make_detectors(0.082 / 2 * pixels_per_degree);
  }

 private:
  /// The positive weights of a derivative sum to 1, and the negative ones to -1.
  void make_detectors(double sigma) {
    const std::vector<double> bell = gaussian(sigma, static_cast<size_t>(std::ceil(3 * sigma)));
    std::vector<double> first(bell.size());
    std::vector<double> second(bell.size());
    double rising = 0;
    double positive = 0;
    double negative = 0;
    for (size_t k = 0; k < bell.size(); ++k) {
      const auto x = static_cast<double>(k);
      first[k] = x * bell[k];
      second[k] = (x * x / (sigma * sigma) - 1) * bell[k];
      rising += first[k];
      (second[k] > 0 ? positive : negative) += std::abs(second[k]) * (k == 0 ? 1 : 2);
    }
    for (double& weight : second) weight /= weight > 0 ? positive : negative;
    smooth = to_filter(bell);
    slope = to_filter(first, 1 / rising);
    slope.odd = true;
    curvature = to_filter(second);
  }
};

/// `gain` is an exposure for HDR, and brings white to 1 for LDR.
template <bool Hdr>
void to_opponent(const float* red, const float* green, const float* blue, size_t count, float gain,
                 float* __restrict y, float* __restrict cx, float* __restrict cz) {
  const auto linear = [gain](float value) {
    return Hdr ? color::Aces::map(value * gain)
               : color::srgb_to_linear(color::clamped(value * gain, 1e-12F, 1));
  };
  for (size_t i = 0; i < count; ++i) {
    const color::Triple opponent = color::to_opponent({linear(red[i]), linear(green[i]), linear(blue[i])});
    y[i] = opponent[0];
    cx[i] = opponent[1];
    cz[i] = opponent[2];
  }
}

/// Rows of one image: what the filters give, and then what is seen.
enum Filtered : uint8_t {
  luminance,
  red_green,
  wide,
  narrow,
  slope_x,
  slope_y,
  curve_x,
  curve_y,
  filtered_count
};
enum Seen : uint8_t { lightness, chroma_a, chroma_b, edge, point, seen_count };

void to_lab(const float* filtered, size_t stride, float* __restrict l, float* __restrict a,
            float* __restrict b) {
  for (size_t i = 0; i < stride; ++i) {
    const auto at = [&](Filtered row) { return filtered[row * stride + i]; };
    const color::Triple lab =
        color::to_hunt_lab(color::from_opponent(at(luminance), at(red_green), at(wide) + at(narrow)));
    l[i] = lab[0];
    a[i] = lab[1];
    b[i] = lab[2];
  }
}

void to_features(const float* filtered, size_t stride, float* __restrict edges, float* __restrict points) {
  for (size_t i = 0; i < stride; ++i) {
    const auto at = [&](Filtered row) { return filtered[row * stride + i]; };
    edges[i] = color::length(at(slope_x), at(slope_y));
    points[i] = color::length(at(curve_x), at(curve_y));
  }
}

/// Distances up to 0.4 of the largest take 0.95 of the range.
void to_color_errors(const float* golden, const float* actual, size_t stride, float largest,
                     float* __restrict errors) {
  const float knee = 0.4F * largest;
  const float steep = 0.95F / knee;
  const float shallow = 0.05F / (largest - knee);
  for (size_t i = 0; i < stride; ++i) {
    const auto lab = [&](const float* seen) {
      return color::Triple{seen[lightness * stride + i], seen[chroma_a * stride + i],
                           seen[chroma_b * stride + i]};
    };
    const float distance = color::distance(lab(golden), lab(actual));
    errors[i] = distance < knee ? distance * steep : 0.95F + (distance - knee) * shallow;
  }
}

void raise_errors(const float* golden, const float* actual, const float* color_errors, size_t stride,
                  float* __restrict errors) {
  for (size_t i = 0; i < stride; ++i) {
    const auto change = [&](Seen row) {
      return std::abs(golden[row * stride + i] - actual[row * stride + i]);
    };
    const float edges = change(edge);
    const float points = change(point);
    const float feature = std::sqrt((edges > points ? edges : points) * (1 / std::numbers::sqrt2_v<float>));
    errors[i] = color::clamped(color::power(color_errors[i], 1 - feature), errors[i], 1);
  }
}

/// One side of a tile, at one exposure.
class View {
 public:
  View(const Filters& filters, size_t stride, size_t rows)
      : filters_(filters), stride_(stride), opponent_(3, Plane<float>(stride, rows)) {}

  void expose(std::vector<Plane<float>>& channels, size_t rows, bool hdr, float gain) {
    const float* red = channels[0].row(0);
    const float* green = channels.size() > 1 ? channels[1].row(0) : red;
    // Two channels are red and cyan.
    const float* blue = channels.back().row(0);
    const auto convert = [&]<bool Hdr>(std::bool_constant<Hdr>) {
      vectorized<to_opponent<Hdr>>(red, green, blue, rows * stride_, gain, opponent_[0].row(0),
                                   opponent_[1].row(0), opponent_[2].row(0));
    };
    hdr ? convert(std::true_type{}) : convert(std::false_type{});
  }

  /// The rows of `Seen` for one row of pixels.
  const float* see(size_t y) {
    const auto down = [&](size_t plane, const Filter<float>& filter) {
      filter.apply(opponent_[plane].row(y), stride_, stride_, columns_.row(0));
    };
    const auto across = [&](const Filter<float>& filter, Filtered row) {
      filter.apply(columns_.row(0), 1, stride_, filtered_.row(row));
    };
    const auto blur = [&](size_t plane, const Filter<float>& filter, Filtered row) {
      down(plane, filter);
      across(filter, row);
    };
    blur(0, filters_.achromatic, luminance);
    blur(1, filters_.red_green, red_green);
    blur(2, filters_.blue_yellow_wide, wide);
    blur(2, filters_.blue_yellow_narrow, narrow);
    down(0, filters_.smooth);
    across(filters_.slope, slope_x);
    across(filters_.curvature, curve_x);
    down(0, filters_.slope);
    across(filters_.smooth, slope_y);
    down(0, filters_.curvature);
    across(filters_.smooth, curve_y);
    vectorized<to_lab>(filtered_.row(0), stride_, seen_.row(lightness), seen_.row(chroma_a),
                       seen_.row(chroma_b));
    vectorized<to_features>(filtered_.row(0), stride_, seen_.row(edge), seen_.row(point));
    return seen_.row(0);
  }

 private:
  const Filters& filters_;
  size_t stride_;
  std::vector<Plane<float>> opponent_;
  Plane<float> columns_{stride_, 1};
  Plane<float> filtered_{stride_, filtered_count};
  Plane<float> seen_{stride_, seen_count};
};

struct Setup {
  const Comparison& comparison;
  std::vector<uint32_t> channels;
  Filters filters;
  bool hdr = false;
  std::vector<float> gains;
  float* map = nullptr;
};

struct Total {
  double sum = 0;
  float max = 0;
  uint64_t pixels = 0;
};

/// A tile goes through all exposures while it is in the cache.
class Band {
 public:
  explicit Band(const Setup& setup) : setup_(setup) {}

  Total measure(size_t band) {
    Total total;
    for (size_t column = 0; column < tile_.columns(); ++column) {
      tile_.read(band, column, setup_.channels);
      std::fill_n(errors_.row(0), tile_.height() * stride_, 0.0F);
      if (!tile_.equal()) {
        for (const float gain : setup_.gains) add_exposure(gain);
      }
      for (size_t y = 0; y < tile_.height(); ++y) add_row(y, total);
    }
    return total;
  }

 private:
  void add_exposure(float gain) {
    golden_.expose(tile_.golden, tile_.height() + 2 * radius_, setup_.hdr, gain);
    actual_.expose(tile_.actual, tile_.height() + 2 * radius_, setup_.hdr, gain);
    for (size_t y = 0; y < tile_.height(); ++y) {
      const float* golden = golden_.see(y + radius_);
      const float* actual = actual_.see(y + radius_);
      vectorized<to_color_errors>(golden, actual, stride_, green_to_blue_, color_errors_.row(0));
      vectorized<raise_errors>(golden, actual, color_errors_.row(0), stride_, errors_.row(y));
    }
  }

  void add_row(size_t y, Total& total) {
    const PixelState* states = tile_.states(y);
    float* errors = errors_.row(y) + radius_;
    Total row;
    for (size_t x = 0; x < tile_.width(); ++x) {
      if (states[x] != PixelState::counts) errors[x] = states[x] == PixelState::left_out ? 0 : 1;
      row = {row.sum + errors[x], std::max(row.max, errors[x]),
             row.pixels + (states[x] != PixelState::left_out)};
    }
    total = {total.sum + row.sum, std::max(total.max, row.max), total.pixels + row.pixels};
    if (setup_.map == nullptr) return;
    std::copy_n(errors, tile_.width(), setup_.map + tile_.first_pixel() + y * setup_.comparison.layout.width);
  }

  const Setup& setup_;
  size_t radius_ = setup_.filters.radius;
  Tile<float> tile_{setup_.comparison, radius_, setup_.channels.size()};
  size_t stride_ = tile_.stride();
  View golden_{setup_.filters, stride_, tile_.most_rows()};
  View actual_{setup_.filters, stride_, tile_.most_rows()};
  Plane<float> color_errors_{stride_, 1};
  Plane<float> errors_{stride_, tile_.most_rows()};
  float green_to_blue_ = color::distance(color::to_hunt_lab({0, 1, 0}), color::to_hunt_lab({0, 0, 1}));
};

double white(image::Element element, double peak) {
  if (element == image::Element::u8) return UINT8_MAX;
  if (element == image::Element::u16) return UINT16_MAX;
  const image::ChannelKind kind = kind_of(element);
  return kind == image::ChannelKind::unsigned_integer || kind == image::ChannelKind::signed_integer ? peak
                                                                                                    : 1;
}

}  // namespace

Flip flip(const Comparison& comparison, double peak) {
  const image::Layout& layout = comparison.layout;
  const MetricOptions& options = comparison.options;
  if (!(options.pixels_per_degree >= 5 && options.pixels_per_degree <= 1000)) {
    fail("FLIP takes 5 to 1000 pixels per degree, not {}", options.pixels_per_degree);
  }
  Setup setup{comparison, comparison.channels(), Filters(options.pixels_per_degree)};
  if (setup.channels.size() > 3) setup.channels.resize(3);

  Flip result;
  result.hdr = setup.hdr = options.flip_range == FlipRange::automatic ? is_floating(layout.element)
                                                                      : options.flip_range == FlipRange::hdr;
  if (result.hdr) {
    choose_exposures(comparison, setup.channels, result);
    const double step = (result.last_exposure - result.first_exposure) / (result.exposures - 1);
    for (uint32_t i = 0; i < result.exposures; ++i) {
      setup.gains.push_back(color::exp2(static_cast<float>(result.first_exposure + i * step)));
    }
  } else {
    setup.gains = {static_cast<float>(std::min(1 / white(layout.element, peak), 1e30))};
  }
  if (options.keep_flip_map) {
    result.map.resize(layout.pixels());
    setup.map = result.map.data();
  }

  std::vector<Total> bands(Tile<float>::bands(layout));
  comparison.for_each(bands.size(), [&](size_t band) { bands[band] = Band(setup).measure(band); });
  uint64_t pixels = 0;
  for (const Total& band : bands) {
    result.mean += band.sum;
    result.max = std::max<double>(result.max, band.max);
    pixels += band.pixels;
  }
  if (pixels != 0) result.mean /= static_cast<double>(pixels);
  return result;
}

}  // namespace lockstep::compare
