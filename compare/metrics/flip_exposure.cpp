#include "compare/metrics/flip.h"
#include "compare/metrics/flip_color.h"
#include "compare/metrics/tile.h"
#include "compare/metrics/vector.h"

namespace lockstep::compare {
namespace {

/// For each band, the luminance of the pixels that count, as the bits of floats that are not negative.
using Luminances = std::vector<std::vector<uint32_t>>;

void find_luminance(const float* red, const float* green, const float* blue, size_t count,
                    uint32_t* __restrict out) {
  const auto light = [](float value) { return color::clamped(value, 0, 1e37F); };
  for (size_t i = 0; i < count; ++i) {
    out[i] = std::bit_cast<uint32_t>(0.2126F * light(red[i]) + 0.7152F * light(green[i]) +
                                     0.0722F * light(blue[i]));
  }
}

Luminances read_luminances(const Comparison& comparison, std::span<const uint32_t> channels, bool of_golden) {
  Luminances bands(Tile<float>::bands(comparison.layout));
  comparison.for_each(bands.size(), [&](size_t band) {
    Tile<float> tile(comparison, 0, channels.size());
    std::vector<Plane<float>>& planes = of_golden ? tile.golden : tile.actual;
    std::vector<uint32_t> found(comparison.layout.width * tile.most_rows());
    std::vector<uint32_t> row(tile.stride());
    size_t count = 0;
    for (size_t column = 0; column < tile.columns(); ++column) {
      tile.read(band, column, channels);
      for (size_t y = 0; y < tile.height(); ++y) {
        vectorized<find_luminance>(planes[0].row(y), planes[planes.size() > 1 ? 1 : 0].row(y),
                                   planes.back().row(y), tile.width(), row.data());
        const PixelState* states = tile.states(y);
        for (size_t x = 0; x < tile.width(); ++x) {
          found[count] = row[x];
          count += states[x] != PixelState::left_out;
        }
      }
    }
    found.resize(count);
    bands[band] = std::move(found);
  });
  return bands;
}

struct Levels {
  float brightest = 0;
  float median = 0;  ///< Of the pixels that are not black, if that of all is 0.
};

/// The median is found by the top bits first, so that few values need sorting.
Levels find_levels(const Luminances& bands) {
  constexpr int low_bits = 17;
  std::vector<uint64_t> histogram(size_t{1} << (32 - low_bits));
  uint64_t count = 0;
  uint64_t black = 0;
  uint32_t brightest = 0;
  for (const std::vector<uint32_t>& band : bands) {
    count += band.size();
    for (const uint32_t bits : band) {
      ++histogram[bits >> low_bits];
      black += bits == 0;
      brightest = std::max(brightest, bits);
    }
  }
  if (brightest == 0) return {};

  uint64_t rank = count / 2 < black ? black + (count - black) / 2 : count / 2;
  uint32_t top = 0;
  while (rank >= histogram[top]) rank -= histogram[top++];
  std::vector<uint32_t> near;
  for (const std::vector<uint32_t>& band : bands) {
    std::ranges::copy_if(band, std::back_inserter(near),
                         [&](uint32_t bits) { return bits >> low_bits == top; });
  }
  std::nth_element(near.begin(), near.begin() + static_cast<ptrdiff_t>(rank), near.end());
  return {std::bit_cast<float>(brightest), std::bit_cast<float>(near[rank])};
}

/// The stops that bring a luminance to 0.85 on the display.
double exposure_for(float luminance) {
  const long double gain = color::Aces::inverse(0.85) / luminance;  // Wider for the reason in gaussian().
  return std::clamp(static_cast<double>(std::log2(gain)), -120.0, 120.0);
}

}  // namespace

void choose_exposures(const Comparison& comparison, std::span<const uint32_t> channels, Flip& flip) {
  Levels levels = find_levels(read_luminances(comparison, channels, true));
  // Against a black golden, any light is an error, and these exposures show it.
  if (levels.brightest == 0) levels = find_levels(read_luminances(comparison, channels, false));
  if (levels.brightest != 0) {
    flip.first_exposure = exposure_for(levels.brightest);
    flip.last_exposure = exposure_for(levels.median);
  }
  flip.exposures = std::max(2U, static_cast<uint32_t>(std::ceil(flip.last_exposure - flip.first_exposure)));
}

}  // namespace lockstep::compare
