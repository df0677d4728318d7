#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "tests/compare/metrics/reference.h"

namespace lockstep::test {
namespace {

using std::numbers::pi;
using Color = std::array<double, 3>;

struct Kernel {
  int radius;
  std::vector<double> weights;

  /// The positive weights are scaled to sum to 1, and any negative ones to -1.
  template <class Weight>
  Kernel(int size, Weight weight) : radius(size) {
    double sums[2] = {};
    for (int y = -radius; y <= radius; ++y) {
      for (int x = -radius; x <= radius; ++x) {
        weights.push_back(weight(x, y));
        sums[weights.back() < 0] += std::abs(weights.back());
      }
    }
    for (double& each : weights) each /= sums[each < 0];
  }

  /// `value` takes the index of a pixel.
  template <class Value>
  double apply(const Picture& picture, int pixel, Value value) const {
    double sum = 0;
    const double* weight = weights.data();
    for (int y = -radius; y <= radius; ++y) {
      const int row = std::clamp(pixel / picture.width + y, 0, picture.height - 1) * picture.width;
      for (int x = -radius; x <= radius; ++x) {
        sum += *weight++ * value(row + std::clamp(pixel % picture.width + x, 0, picture.width - 1));
      }
    }
    return sum;
  }
};

/// XYZ over that of white.
Color to_xyz(const Color& c) {
  return {(0.4124 * c[0] + 0.3576 * c[1] + 0.1805 * c[2]) / 0.9505,
          0.2126 * c[0] + 0.7152 * c[1] + 0.0722 * c[2],
          (0.0193 * c[0] + 0.1192 * c[1] + 0.9505 * c[2]) / 1.089};
}

Color to_rgb(double x, double y, double z) {
  x *= 0.9505;
  z *= 1.089;
  return {std::clamp(3.2406255 * x - 1.5372080 * y - 0.4986286 * z, 0.0, 1.0),
          std::clamp(-0.9689307 * x + 1.8757561 * y + 0.0415175 * z, 0.0, 1.0),
          std::clamp(0.0557101 * x - 0.2040211 * y + 1.0569959 * z, 0.0, 1.0)};
}

Color to_hunt_lab(const Color& rgb) {
  Color f = to_xyz(rgb);
  for (double& t : f) t = t > 216.0 / 24389 ? std::cbrt(t) : t * 841 / 108 + 4.0 / 29;
  const double l = 116 * f[1] - 16;
  return {l, 0.01 * l * 500 * (f[0] - f[1]), 0.01 * l * 200 * (f[1] - f[2])};
}

double color_distance(const Color& p, const Color& q) {
  return std::pow(std::abs(p[0] - q[0]) + std::hypot(p[1] - q[1], p[2] - q[2]), 0.7);
}

struct Appearance {
  Color lab;
  double edge;
  double point;
};

template <class ToLinear>
std::vector<Appearance> appearance(const Picture& picture, double ppd, ToLinear to_linear) {
  std::vector<Color> ycc;
  for (size_t i = 0; i < picture.values.size(); i += 3) {
    const Color c = to_xyz(
        {to_linear(picture.values[i]), to_linear(picture.values[i + 1]), to_linear(picture.values[i + 2])});
    ycc.push_back({116 * c[1] - 16, 500 * (c[0] - c[1]), 200 * (c[1] - c[2])});
  }
  const auto sensitivity = [&](double a1, double b1, double a2, double b2) {
    return Kernel(static_cast<int>(std::ceil(3 * std::sqrt(0.04 / (2 * pi * pi)) * ppd)), [=](int x, int y) {
      const double d = pi * pi * (x * x + y * y) / (ppd * ppd);
      return a1 * std::sqrt(pi / b1) * std::exp(-d / b1) + a2 * std::sqrt(pi / b2) * std::exp(-d / b2);
    });
  };
  const std::array blur{sensitivity(1, 0.0047, 0, 1), sensitivity(1, 0.0053, 0, 1),
                        sensitivity(34.1, 0.04, 13.5, 0.025)};
  const double sigma = 0.5 * 0.082 * ppd;
  const auto detector = [&](bool second, bool vertical) {
    return Kernel(static_cast<int>(std::ceil(3 * sigma)), [=](int x, int y) {
      const double t = vertical ? y : x;
      return (second ? t * t / (sigma * sigma) - 1 : -t) * std::exp(-(x * x + y * y) / (2 * sigma * sigma));
    });
  };
  const std::array detect{detector(false, false), detector(false, true), detector(true, false),
                          detector(true, true)};

  std::vector<Appearance> seen;
  for (int pixel = 0; pixel < picture.width * picture.height; ++pixel) {
    const auto blurred = [&](int c) {
      return blur[c].apply(picture, pixel, [&](int i) { return ycc[i][c]; });
    };
    const auto feature = [&](int k) {
      return detect[k].apply(picture, pixel, [&](int i) { return ycc[i][0] + 16; }) / 116;
    };
    const double y = (blurred(0) + 16) / 116;
    seen.push_back({to_hunt_lab(to_rgb(y + blurred(1) / 500, y, y - blurred(2) / 200)),
                    std::hypot(feature(0), feature(1)), std::hypot(feature(2), feature(3))});
  }
  return seen;
}

template <class ToLinear>
void raise_map(std::vector<float>& map, const Picture& golden, const Picture& actual, double ppd,
               ToLinear to_linear) {
  const std::vector<Appearance> p = appearance(golden, ppd, to_linear);
  const std::vector<Appearance> q = appearance(actual, ppd, to_linear);
  const double most = color_distance(to_hunt_lab({0, 1, 0}), to_hunt_lab({0, 0, 1}));
  for (size_t i = 0; i < map.size(); ++i) {
    const double d = color_distance(p[i].lab, q[i].lab) / most;
    const double color = d < 0.4 ? d / 0.4 * 0.95 : 0.95 + (d - 0.4) / 0.6 * 0.05;
    const double feature = std::max(std::abs(p[i].edge - q[i].edge), std::abs(p[i].point - q[i].point));
    map[i] = std::max(map[i], static_cast<float>(std::pow(color, 1 - std::sqrt(feature / std::sqrt(2)))));
  }
}

double aces(double value) {
  const double x = 0.6 * value;
  return std::clamp(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14), 0.0, 1.0);
}

}  // namespace

double reference_ssim(const Picture& golden, const Picture& actual, double peak) {
  const Kernel window(5, [](int x, int y) { return std::exp(-(x * x + y * y) / (2 * 1.5 * 1.5)); });
  const double c1 = std::pow(0.01 * peak, 2);
  const double c2 = std::pow(0.03 * peak, 2);
  double sum = 0;
  for (int value = 0; value < static_cast<int>(golden.values.size()); ++value) {
    const auto x = [&](int pixel) -> double { return golden.values[3 * pixel + value % 3]; };
    const auto y = [&](int pixel) -> double { return actual.values[3 * pixel + value % 3]; };
    const auto mean = [&](auto of) { return window.apply(golden, value / 3, of); };
    const double mx = mean(x);
    const double my = mean(y);
    const double variances =
        mean([&](int i) { return (x(i) - mx) * (x(i) - mx) + (y(i) - my) * (y(i) - my); });
    const double covariance = mean([&](int i) { return (x(i) - mx) * (y(i) - my); });
    sum += (2 * mx * my + c1) * (2 * covariance + c2) / ((mx * mx + my * my + c1) * (variances + c2));
  }
  return sum / static_cast<double>(golden.values.size());
}

compare::Flip reference_flip(const Picture& golden, const Picture& actual, bool hdr,
                             double pixels_per_degree) {
  compare::Flip flip{.hdr = hdr, .map = std::vector<float>(golden.values.size() / 3)};
  if (hdr) {
    std::vector<double> luminances;
    for (size_t i = 0; i < golden.values.size(); i += 3) {
      luminances.push_back(to_xyz({golden.values[i], golden.values[i + 1], golden.values[i + 2]})[1]);
    }
    std::ranges::sort(luminances);
    double bright = 0;
    for (int halving = 0; halving < 50; ++halving) {
      if (aces(bright + std::ldexp(4, -halving)) < 0.85) bright += std::ldexp(4, -halving);
    }
    flip.first_exposure = std::log2(bright / luminances.back());
    flip.last_exposure = std::log2(bright / luminances[luminances.size() / 2]);
    const double range = flip.last_exposure - flip.first_exposure;
    flip.exposures = std::max(2, static_cast<int>(std::ceil(range)));
    for (uint32_t i = 0; i < flip.exposures; ++i) {
      const double gain = std::exp2(flip.first_exposure + range * i / (flip.exposures - 1));
      raise_map(flip.map, golden, actual, pixels_per_degree,
                [=](double value) { return aces(value * gain); });
    }
  } else {
    raise_map(flip.map, golden, actual, pixels_per_degree, [](double value) {
      return value <= 0.04045 ? value / 12.92 : std::pow((std::min(value, 1.0) + 0.055) / 1.055, 2.4);
    });
  }
  for (const float error : flip.map) flip.mean += error / static_cast<double>(flip.map.size());
  flip.max = std::ranges::max(flip.map);
  return flip;
}

}  // namespace lockstep::test
