#include "compare/metrics/ssim.h"

#include "compare/metrics/tile.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

constexpr size_t window_radius = 5;
constexpr double window_sigma = 1.5;
constexpr double luminance_constant = 0.01 * 0.01;
constexpr double contrast_constant = 0.03 * 0.03;

/// The formula is taken over the sum and the difference of the two images. Its error then does not drown in
/// the rounding of their variances, and equal windows give exactly 1.
enum Moment : uint8_t { sum, difference, sum_squared, difference_squared, moment_count };

void find_moments(const double* golden, const double* actual, size_t count, double peak,
                  double* __restrict sums, double* __restrict differences, double* __restrict sums_squared,
                  double* __restrict differences_squared) {
  constexpr double limit = 1e100;
  for (size_t i = 0; i < count; ++i) {
    const double x = std::min(std::max(golden[i] / peak, -limit), limit);
    const double y = std::min(std::max(actual[i] / peak, -limit), limit);
    sums[i] = x + y;
    differences[i] = x - y;
    sums_squared[i] = (x + y) * (x + y);
    differences_squared[i] = (x - y) * (x - y);
  }
}

/// With s = x + y and d = x - y, (2xy + c) / (x² + y² + c) is (s² - d² + 2c) / (s² + d² + 2c).
void find_similarity(const double* sums, const double* differences, const double* sums_squared,
                     const double* differences_squared, size_t count, double* __restrict out) {
  const auto ratio = [](double s, double d, double c) { return (s - d + 2 * c) / (s + d + 2 * c); };
  for (size_t i = 0; i < count; ++i) {
    const double s = sums[i] * sums[i];
    const double d = differences[i] * differences[i];
    out[i] =
        ratio(s, d, luminance_constant) * ratio(std::max(sums_squared[i] - s, 0.0),
                                                std::max(differences_squared[i] - d, 0.0), contrast_constant);
  }
}

struct Total {
  double sum = 0;
  uint64_t values = 0;
};

class Band {
 public:
  Band(const Comparison& comparison, double peak) : tile_(comparison, window_radius, 1), peak_(peak) {}

  Total measure(size_t band, const std::vector<uint32_t>& channels) {
    Total total;
    for (size_t column = 0; column < tile_.columns(); ++column) {
      for (const uint32_t& channel : channels) {
        tile_.read(band, column, {&channel, 1});
        add_tile(total);
      }
    }
    return total;
  }

 private:
  void add_tile(Total& total) {
    if (tile_.equal()) {
      std::ranges::fill(similarity_, 1);
    } else {
      vectorized<find_moments>(tile_.golden[0].row(0), tile_.actual[0].row(0),
                               (tile_.height() + 2 * window_radius) * stride_, peak_, moments_[sum].row(0),
                               moments_[difference].row(0), moments_[sum_squared].row(0),
                               moments_[difference_squared].row(0));
    }
    for (size_t y = 0; y < tile_.height(); ++y) {
      if (!tile_.equal()) compare_row(y);
      const PixelState* states = tile_.states(y);
      double row = 0;
      for (size_t x = 0; x < tile_.width(); ++x) {
        total.values += states[x] != PixelState::left_out;
        if (states[x] == PixelState::counts) row += similarity_[x + window_radius];
      }
      total.sum += row;
    }
  }

  void compare_row(size_t y) {
    for (size_t moment = 0; moment < moment_count; ++moment) {
      window_.apply(moments_[moment].row(y + window_radius), stride_, stride_, columns_.row(0));
      window_.apply(columns_.row(0), 1, stride_, means_.row(moment));
    }
    vectorized<find_similarity>(means_.row(sum), means_.row(difference), means_.row(sum_squared),
                                means_.row(difference_squared), stride_, similarity_.data());
  }

  Tile<double> tile_;
  double peak_;
  size_t stride_ = tile_.stride();
  Filter<double> window_{gaussian(window_sigma, window_radius)};
  std::vector<Plane<double>> moments_{moment_count, Plane<double>(stride_, tile_.most_rows())};
  Plane<double> columns_{stride_, 1};
  Plane<double> means_{stride_, moment_count};
  std::vector<double> similarity_ = std::vector<double>(stride_);
};

}  // namespace

double ssim(const Comparison& comparison, double peak) {
  const std::vector<uint32_t> channels = comparison.channels();
  std::vector<Total> bands(Tile<double>::bands(comparison.layout));
  comparison.for_each(bands.size(),
                      [&](size_t band) { bands[band] = Band(comparison, peak).measure(band, channels); });
  Total total;
  for (const Total& band : bands) total = {total.sum + band.sum, total.values + band.values};
  return total.values == 0 ? 1 : total.sum / static_cast<double>(total.values);
}

}  // namespace lockstep::compare
