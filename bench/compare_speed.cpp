// Measures the metrics on 4K RGBA16F frames in memory, on one core. bench/compare.py runs it.
// With a folder, it writes its frames there instead, as headerless files.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>
#include <functional>
#include <random>

#include "compare/metrics/metrics.h"
#include "compare/metrics/vector.h"
#include "image/float_format.h"

namespace {

using namespace lockstep;
using compare::MetricOptions;

/// Slow rows run fewer times, and only with the best instructions.
constexpr size_t quick_runs = 9;
constexpr image::Layout frame{image::Element::f16, 4, 3840, 2160};

/// Waves of colour with grain, and highlights some 5 stops above the median. Every colour value is off by up
/// to `error`, relatively.
Bytes render(double error) {
  Bytes bytes(frame.bytes());
  std::minstd_rand grain(1);
  std::minstd_rand noise(2);
  const auto centred = [](std::minstd_rand& random) {
    return static_cast<double>(random() % 2001) / 1000 - 1;
  };
  std::vector<double> waves(4 * frame.width + frame.height);
  for (size_t i = 0; i < waves.size(); ++i) waves[i] = std::sin(static_cast<double>(i) / 350);
  uint8_t* out = bytes.data();
  for (uint64_t y = 0; y < frame.height; ++y) {
    for (uint64_t x = 0; x < frame.width; ++x) {
      double highlight = waves[x] * waves[y];
      for (int i = 0; i < 4; ++i) highlight *= highlight;
      for (uint32_t channel = 0; channel < 4; ++channel, out += 2) {
        if (channel == 3) {
          store(out, image::to_half(1));
          continue;
        }
        const double colour = (0.2 + 8 * highlight) * (1 + 0.5 * waves[x * (channel + 2) + y]);
        store(out, image::to_half(colour * (1 + 0.02 * centred(grain)) * (1 + error * centred(noise))));
      }
    }
  }
  return bytes;
}

/// Of processor time, which other programs disturb less than the clock.
double median_seconds(size_t runs, const std::function<void()>& work) {
  std::vector<double> times;
  while (times.size() < runs) {
    const std::clock_t start = std::clock();
    work();
    times.push_back(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

/// GB/s are of one side: twice as much is read.
void print_row(std::string_view name, size_t runs, const std::function<void()>& work) {
  fmt::print("| {} |", name);
  for (const VectorLevel level : {VectorLevel::avx512, VectorLevel::avx2, VectorLevel::baseline}) {
    if (level > best_vector_level() || (runs < quick_runs && level != best_vector_level())) {
      fmt::print(" |");
      continue;
    }
    limit_vector_level(level);
    const double seconds = median_seconds(runs, work);
    fmt::print(" {:.1f} ms, {:.2f} GB/s |", seconds * 1e3,
               static_cast<double>(frame.bytes()) / seconds / 1e9);
  }
  fmt::print("\n");
}

bool write(const std::string& path, ByteView bytes) {
  std::ofstream file(path, std::ios::binary);
  return static_cast<bool>(file << as_text(bytes) << std::flush);
}

}  // namespace

int main(int argc, char** argv) {
  const Bytes golden = render(0);
  const Bytes actual = render(0.01);
  if (argc > 1) {
    const std::string folder = argv[1];
    return write(folder + "/golden.raw", golden) && write(folder + "/actual.raw", actual) ? 0 : 1;
  }
  const Bytes same(golden.begin(), golden.end());
  const Bytes before(golden.size(), 0xff);
  const auto row = [&](std::string_view name, size_t runs, const compare::Contents& contents,
                       const MetricOptions& options) {
    print_row(name, runs, [&] { compare::measure(frame, contents, options); });
  };

  fmt::print("| one core | AVX-512 | AVX2 | baseline |\n|---|---|---|---|\n");
  [[maybe_unused]] volatile int order = 0;
  print_row("`memcmp`, for scale", quick_runs,
            [&] { order = std::memcmp(golden.data(), same.data(), golden.size()); });
  row("equal", quick_runs, {golden, same}, {});
  row("differing", quick_runs, {golden, actual}, {.thresholds = {{0.01}}});
  row("differing; RGB, a mask, a share of peak, writes", quick_runs, {golden, actual, before},
      {.channels = {0, 1, 2},
       .masks = {{100, 100, 400, 200}},
       .only_changed = true,
       .thresholds = {{0.001, true}}});
  row("with SSIM", 1, {golden, actual}, {.ssim = true});
  row("with LDR-FLIP", 1, {golden, actual}, {.flip = true, .flip_range = compare::FlipRange::ldr});
  limit_vector_level(best_vector_level());
  const uint32_t exposures = compare::measure(frame, {golden, same}, {.flip = true}).flip->exposures;
  row(fmt::format("with HDR-FLIP, {} exposures", exposures), 1, {golden, actual}, {.flip = true});
}
