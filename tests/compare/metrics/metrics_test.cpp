#include "compare/metrics/metrics.h"

#include <cmath>
#include <random>

#include "base/thread_pool.h"
#include "compare/metrics/block.h"
#include "compare/metrics/byte_counts.h"
#include "compare/metrics/vector.h"
#include "tests/compare/metrics/reference.h"
#include "tests/support/catch.h"

namespace lockstep::test {
namespace {

using namespace compare;
using image::Element;
using image::Layout;

template <class T>
ByteView view(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

bool near(double a, double b, double relative) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         (std::isfinite(b) && std::abs(a - b) <= relative * std::abs(b));
}

std::vector<uint64_t> counts(const Metrics& m) {
  const Writes writes = m.writes.value_or(Writes{});
  const NonFinite& n = m.non_finite;
  std::vector<uint64_t> all{
      m.pixels,    m.values,      m.differing_pixels, m.differing_values, m.differing_padding,
      m.max_steps, n.golden,      n.actual,           n.introduced,       n.lost,
      n.changed,   writes.golden, writes.actual,      writes.missed,      writes.extra};
  for (const Outliers& share : m.outliers) all.push_back(share.values);
  return all;
}

std::vector<double> figures(const Metrics& m) {
  std::vector<double> all{m.peak,
                          m.max_abs,
                          m.mean_abs,
                          m.max_rel,
                          m.mean_rel,
                          m.rmse,
                          std::pow(10, m.psnr / 20),
                          m.ssim.value_or(0)};
  for (const Outliers& share : m.outliers) all.push_back(share.share);
  for (const WorstPixel& pixel : m.worst) all.push_back(pixel.error);
  if (m.flip)
    all.insert(all.end(), {m.flip->mean, m.flip->max, m.flip->first_exposure, m.flip->last_exposure});
  return all;
}

void check_same(const Metrics& found, const Metrics& expected, double tolerance) {
  CHECK(counts(found) == counts(expected));
  CHECK(found.step_histogram == expected.step_histogram);
  CHECK(found.box == expected.box);
  const std::vector<double> a = figures(found);
  const std::vector<double> b = figures(expected);
  REQUIRE(a.size() == b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    CAPTURE(i, a[i], b[i]);
    CHECK(near(a[i], b[i], tolerance));
  }
}

/// Measures with every set of instructions, with and without threads, and demands the same bits.
Metrics measure_every_way(const Layout& layout, const Contents& contents, MetricOptions options) {
  static ThreadPool pool(3);
  limit_vector_level(VectorLevel::baseline);
  Metrics first = measure(layout, contents, options);
  for (const VectorLevel level : {VectorLevel::avx2, VectorLevel::avx512}) {
    limit_vector_level(level);
    options.pool = level == VectorLevel::avx2 ? &pool : nullptr;
    const Metrics again = measure(layout, contents, options);
    check_same(again, first, 0);
    if (first.flip) CHECK((again.flip->map == first.flip->map));
  }
  return first;
}

void check_against_reference(const Layout& layout, const Contents& contents, const MetricOptions& options) {
  const Metrics found = measure_every_way(layout, contents, options);
  check_same(found, reference_metrics(layout, contents, options), 1e-5);
  for (const WorstPixel& pixel : found.worst) {
    const uint8_t* actual = &contents.actual[layout.offset(pixel.at.x, pixel.at.y, pixel.at.z)];
    CHECK(pixel.actual_bits == channel_bits(layout.element, actual, pixel.channel));
    CHECK(pixel.actual_bits != pixel.golden_bits);
    const long double error = std::abs(reference_value(layout.element, pixel.actual_bits, pixel.channel) -
                                       reference_value(layout.element, pixel.golden_bits, pixel.channel));
    if (std::isfinite(static_cast<double>(error))) CHECK(near(pixel.error, static_cast<double>(error), 1e-6));
  }
}

/// Changes one byte in `rarity`: to 0, to 0xff, to anything, or by one bit.
Bytes disturbed(Bytes bytes, uint32_t rarity, std::mt19937& random) {
  for (uint8_t& byte : bytes) {
    if (random() % rarity != 0) continue;
    const uint32_t way = random() % 4;
    byte = way == 0 ? 0 : way == 1 ? 0xff : way == 2 ? random() : byte ^ 1;
  }
  return bytes;
}

/// Gradients, an edge and a highlight, over more than one tile each way.
Picture scene(float highlight, float noise) {
  Picture picture{250, 53, {}};
  std::minstd_rand random(7);
  for (int i = 0; i < picture.width * picture.height * 3; ++i) {
    const int x = i / 3 % picture.width;
    const int y = i / 3 / picture.width;
    const auto wave = static_cast<float>(0.3 + 0.25 * std::sin(x * 0.05 * (i % 3 + 1) + y * 0.1));
    const float value = x > 230 && y > 44 ? highlight : x % 40 < 3 ? 0.01F : wave;
    picture.values.push_back(value * (1 - noise * static_cast<float>(random() % 1000) / 1000));
  }
  return picture;
}

TEST_CASE("every 8-bit and 16-bit code decodes to its value") {
  for (int number = 0; number < image::element_count; ++number) {
    const auto element = static_cast<Element>(number);
    if (element_bytes(element) > 2 || element == Element::unorm10) continue;
    size_t wrong = 0;
    for (uint32_t bits = 0; bits < 1U << 8 * element_bytes(element); ++bits) {
      const double value = channel_value(element, reinterpret_cast<const uint8_t*>(&bits), 0);
      wrong += !near(value, static_cast<double>(reference_value(element, bits, 0)),
                     is_floating(element) ? 0 : 1e-15);
    }
    CAPTURE(to_string(element));
    CHECK(wrong == 0);
  }
  const Bytes largest{0x7e, 0x7b};
  CHECK(channel_value(Element::e4m3, largest.data(), 0) == 448);
  CHECK(channel_value(Element::e5m2, largest.data(), 1) == 57344);
}

TEST_CASE("every array format has a layout, and its name reads back") {
  size_t formats = 0;
  for (uint32_t i = 0; i < 256 * 5; ++i) {
    const auto format = image::from_cuda_format(i / 5, i % 5);
    if (!format) continue;
    const Layout layout = layout_of(*format, 3, 2);
    CHECK(layout.pixel_bytes() == format->bytes());
    CHECK(format_name(layout) == to_string(*format));
    CHECK(image::parse_format(to_string(*format), 3, 2) == layout);
    ++formats;
  }
  CHECK(formats == 37);
  CHECK(image::parse_format("rgba8") == Layout{Element::unorm8, 4});
  CHECK(format_name(image::parse_format("e4m3x64")) == "e4m3x64");
  for (const char* name : {"", "rgba", "rgba17f", "bgra8", "f16x", "f16x0", "f16x4y", "unorm10x3"}) {
    CHECK_THROWS(image::parse_format(name));
  }
}

TEST_CASE("bad arguments are errors") {
  const Bytes bytes(16);
  const Layout layout{Element::f32, 2, 2};
  CHECK_THROWS_WITH(measure({Element::f32, 1, 5}, {bytes, bytes}), contains("needs 20 bytes"));
  CHECK_THROWS_WITH(measure({Element::f32, 1, 1ULL << 40, 1ULL << 40}, {bytes, bytes}),
                    contains("too large"));
  CHECK_THROWS_WITH(measure({Element::f32, 1, 2, 2, 1, 4}, {bytes, bytes}), contains("row pitch"));
  CHECK_THROWS_WITH(measure(layout, {bytes, bytes}, {.channels = {2}}), contains("no channel 2"));
  CHECK_THROWS_WITH(measure(layout, {bytes, bytes}, {.only_changed = true}), contains("before the step"));
  CHECK_THROWS_WITH(measure(layout, {bytes, bytes}, {.peak = 0}), contains("peak"));
  CHECK_THROWS_WITH(measure(layout, {bytes, bytes}, {.thresholds = {{NAN}}}), contains("threshold"));
  CHECK(measure({Element::f32, 1, 0}, {}, {.ssim = true, .flip = true}).values == 0);
}

TEST_CASE("figures worked out on paper") {
  const std::vector<float> golden{4, 2, 0, -0.0F};
  const std::vector<float> actual{4, 1, 1, 0};
  const Metrics m =
      measure({Element::f32, 1, 2, 2}, {view(golden), view(actual)}, {.thresholds = {{1}, {0.2, true}}});
  CHECK(m.differing_pixels == 3);
  CHECK(m.peak == 4);
  CHECK(m.mean_abs == 0.5);
  CHECK(m.mean_rel == 0.375);
  CHECK(near(m.psnr, 10 * std::log10(32), 1e-12));
  CHECK(m.max_steps == 0x3f800000);
  CHECK(m.step_histogram[0] == 2);
  CHECK(m.outliers[0].values == 0);
  CHECK(m.outliers[1].share == 0.5);
  REQUIRE(m.worst.size() == 3);
  CHECK(m.worst[0].at == Position{1, 0, 0});
  CHECK(m.worst[2].error == 0);
}

TEST_CASE("an untouched arena does not dilute an error") {
  const std::vector<float> before(100000, 1000);
  std::vector<float> golden = before;
  std::vector<float> actual = before;
  golden[10] = 0.5;
  actual[10] = 0.25;
  golden[99999] = 0.5;
  actual[99999] = 0.25;
  const Layout layout{Element::f32, 1, before.size()};
  const Metrics m =
      measure(layout, {view(golden), view(actual), view(before)}, {.only_changed = true, .ssim = true});
  CHECK(m.values == 2);
  CHECK(m.peak == 1);
  CHECK(m.mean_abs == 0.25);

  golden[20] = 1;
  actual[30] = actual[31] = 1;
  const Writes writes = *measure(layout, {view(golden), view(actual), view(before)}).writes;
  CHECK(writes.missed == 1);
  CHECK(writes.extra == 2);
}

TEST_CASE("no mask and no choice of channels hides a non-finite value") {
  const std::vector<uint16_t> golden{0x3c00, 0x3c00, 0x7e00, 0x7c00, 0x7c00, 0x7e00, 0x7c00, 0};
  const std::vector<uint16_t> actual{0x3c00, 0x7e00, 0x3c00, 0xfc00, 0x7e00, 0x7fff, 0x7c00, 0};
  const Metrics m = measure({Element::f16, 2, 4}, {view(golden), view(actual)},
                            {.channels = {0}, .masks = {{1, 0, UINT64_MAX, 1}}});
  CHECK(m.differing_values == 0);
  CHECK(m.non_finite.introduced == 1);
  CHECK(m.non_finite.lost == 1);
  CHECK(m.non_finite.changed == 2);
  CHECK_FALSE(m.identical());
}

TEST_CASE("every element type agrees with the reference") {
  std::mt19937 random(1);
  for (int number = 0; number < image::element_count; ++number) {
    const auto element = static_cast<Element>(number);
    for (const uint32_t channels : {1U, 2U, 3U, 4U, 37U}) {
      if (element == Element::unorm10 && channels != 4) continue;
      Layout layout{element, channels, 700 / channels + 1, 4, 2};
      if (random() % 2 == 0) layout.row_pitch = layout.row_bytes() + 5;
      // One byte in, so that nothing is aligned.
      const Bytes before = disturbed(Bytes(layout.bytes() + 1, 0x31), channels == 2 ? 5000 : 1, random);
      const Bytes golden = disturbed(before, 9, random);
      const Bytes actual = disturbed(golden, channels % 2 == 0 ? 7 : 900, random);
      const Bytes drifted = disturbed(before, 20, random);
      const auto odd = [](const Bytes& bytes) { return ByteView(bytes).subspan(1); };
      CAPTURE(to_string(layout), layout.row_pitch);
      check_against_reference(layout, {odd(golden), odd(actual)},
                              {.thresholds = {{0}, {0.0123}, {0.0123, true}}});
      check_against_reference(layout, {odd(golden), odd(golden)}, {});
      check_against_reference(
          layout, {odd(golden), odd(actual), odd(before), channels < 3 ? odd(drifted) : ByteView{}},
          {.channels = {0, channels / 2},
           .masks = {{3, 1, 9, 2}, {15, 3, 9999, 9999}},
           .only_changed = channels != 3,
           .thresholds = {{0.0123, true}},
           .worst_pixels = 2});
    }
  }
}

TEST_CASE("an image of several tasks agrees with the reference") {
  const Layout layout{Element::f16, 4, 1001, 550};
  std::mt19937 random(2);
  std::vector<uint16_t> golden(layout.values());
  std::vector<uint16_t> actual(layout.values());
  for (size_t i = 0; i < golden.size(); ++i) {
    golden[i] = random() % 0x4000;
    actual[i] = golden[i] + random() % 5;
  }
  check_against_reference(layout, {view(golden), view(actual)}, {.thresholds = {{0.001, true}}});
  const Metrics m = measure(layout, {view(golden), view(actual)});
  const Metrics expected = reference_metrics(layout, {view(golden), view(actual)}, {});
  for (size_t i = 0; i < expected.worst.size(); ++i) CHECK(m.worst.at(i).at == expected.worst[i].at);
}

TEST_CASE("tasks share out the runs of each section, and cut none") {
  for (Layout layout : {Layout{Element::u8, 1, 5000, 450}, Layout{Element::u8, 3, 777, 1000},
                        Layout{Element::u8, 37, 1, 60000}, Layout{Element::u8, 5, 300000, 2}}) {
    for (const uint64_t padding : {0, 3}) {
      layout.row_pitch = layout.row_bytes() + padding;
      uint64_t next = 0;
      uint64_t misplaced = 0;
      for (uint64_t task = 0; task < task_count(layout); ++task) {
        for_each_run(layout, task, [&](const PixelRun& run) {
          const uint64_t end =
              std::min({next + BlockReader::most_pixels(layout), round_up(next + 1, section_pixels(layout)),
                        padding != 0 ? round_up(next + 1, layout.width) : layout.pixels()});
          misplaced += run.first_pixel != next || run.pixels != end - next;
          next = end;
        });
      }
      CAPTURE(to_string(layout), padding);
      CHECK(misplaced == 0);
      CHECK(next == layout.pixels());
    }
  }
}

TEST_CASE("measuring counts each differing byte once, those between rows too") {
  const Layout layout{.element = Element::u16, .channels = 3, .width = 301, .height = 400, .row_pitch = 2000};
  const Bytes before(layout.bytes(), 1);
  Bytes golden = before;
  Bytes actual = before;
  std::fill(golden.begin() + 200'001, golden.begin() + 500'000, 2);
  std::fill(actual.begin() + 400'000, actual.end(), 3);
  ByteCounts bytes;
  measure(layout, {golden, actual, before}, {}, &bytes);
  CHECK(bytes.first == 200'001);
  CHECK(bytes.differing == layout.bytes() - 200'001);
  CHECK(bytes.missed == 199'999);
  CHECK(bytes.extra == layout.bytes() - 500'000);
}

TEST_CASE("the usual sizes of data are found however far apart its values lie") {
  const auto own_size = [](const Layout& layout, const Contents& contents) {
    return measure(layout, contents, {.own_size = SizeCheck::always}).own_size.value();
  };
  for (const int spread : {3, 30, 31, 32, 100}) {
    // In each hundred: a zero, two at 8, and the rest far below.
    std::vector<float> golden(200'000, std::ldexp(1.5F, 3 - spread));
    for (size_t at = 0; at < golden.size(); at += 100)
      std::ranges::copy(std::array{0.F, 8.F, -9.F}, &golden[at]);
    std::vector<float> actual = golden;
    actual[70'001] = 8.5F;
    const OwnSize sizes = own_size({Element::f32, 1, golden.size()}, {view(golden), view(actual)});
    CAPTURE(spread);
    CHECK(sizes.values == 198'000);
    CHECK(sizes.median == std::ldexp(1, 3 - spread));
    CHECK(sizes.usual_peak == 8);
    CHECK(sizes.largest == 9);
  }
  const std::vector<uint16_t> halves{0x0001, 0x0003, 0x8003, 0x7bff, 0, 0x7c00};
  CHECK(own_size({Element::f16, 1, 6}, {view(halves), view(halves)}).median == 0x1p-23);
}

TEST_CASE("the sizes of large data are left out only where all of it would pass") {
  // So large that a sample leaves out the second task. Each kind of damage starts there.
  constexpr size_t task = 1 << 16;
  std::vector<float> golden(40 * task, 1);
  std::vector<float> actual = golden;
  const auto set = [&](size_t first, size_t count, float expected, float found) {
    std::fill_n(&golden[first], count, expected);
    std::fill_n(&actual[first], count, found);
  };
  const auto set_unsampled = [&](float expected, float found) {
    for (size_t first = task; first < golden.size(); first += 4 * task) set(first, 3 * task, expected, found);
  };
  const auto sizes = [&] {
    return measure({Element::f32, 1, golden.size()}, {view(golden), view(actual)},
                   {.own_size = SizeCheck::if_in_doubt})
        .own_size;
  };
  SECTION("a few values are wrong") {
    set(task, 100, 1, 2);
    CHECK_FALSE(sizes());
  }
  SECTION("most values are wrong, though they weigh nothing") {
    set_unsampled(0x1p-20F, 0);
    CHECK(sizes().value().wrong == 30 * task);
  }
  SECTION("a few wrong values weigh much") {
    set(task, 3 * task, 1, 9);
    set(5 * task, 3 * task, 1, 9);
    CHECK(sizes().value().is_mostly_wrong());
  }
  SECTION("one error is enormous") {
    set(task, 1, 1, 130);
    CHECK(sizes().value().largest_wrong_error == 129);
  }
  SECTION("one error is enormous, but not beside the top hundredth of the sample") {
    set(0, task / 4, 1024, 1024);
    set(task, 1, 1, 130);
    CHECK(sizes().value().usual_peak == 1);
  }
}

TEST_CASE("f64 errors too large or too small to square give a finite PSNR") {
  for (const double error : {1e-200, 1.5e308}) {
    const std::vector<double> golden{0, 0};
    const std::vector<double> actual{error, -error};
    const Metrics m =
        measure({Element::f64, 1, 2}, {view(golden), view(actual)}, {.ssim = true, .flip = true});
    CHECK(near(m.psnr, -20 * std::log10(error), 1e-12));
    CHECK(near(m.mean_abs, error, 1e-12));
    CHECK(std::isfinite(*m.ssim + m.flip->mean));
  }
}

TEST_CASE("SSIM and FLIP agree with the reference") {
  const bool hdr = GENERATE(false, true);
  const Picture golden = scene(hdr ? 2 : 1, 0);
  const Picture actual = scene(hdr ? 1.5F : 0.8F, 0.3F);
  const MetricOptions options{.ssim = true,
                              .flip = true,
                              .flip_range = hdr ? FlipRange::automatic : FlipRange::ldr,
                              .pixels_per_degree = hdr ? 30.0 : 67.0,
                              .keep_flip_map = true};
  const Metrics m = measure_every_way(golden.layout(), {golden.bytes(), actual.bytes()}, options);
  CHECK(near(*m.ssim, reference_ssim(golden, actual, m.peak), 1e-9));
  const Flip expected = reference_flip(golden, actual, hdr, options.pixels_per_degree);
  CAPTURE(m.flip->mean, expected.mean);
  CHECK(expected.mean > 0.05);
  CHECK(std::abs(m.flip->mean - expected.mean) < 1e-4);
  CHECK(m.flip->exposures == expected.exposures);
  CHECK(near(m.flip->last_exposure, expected.last_exposure, 1e-5));
  float furthest = 0;
  for (size_t i = 0; i < expected.map.size(); ++i)
    furthest = std::max(furthest, std::abs(m.flip->map[i] - expected.map[i]));
  CHECK(furthest < 1e-3);
}

TEST_CASE("SSIM and FLIP on equal, masked, black and non-finite images") {
  const Picture golden = scene(2, 0);
  Picture actual = golden;
  const auto perceive = [](const Picture& a, const Picture& b, std::vector<Rectangle> masks = {}) {
    return measure(a.layout(), {a.bytes(), b.bytes()},
                   {.masks = std::move(masks), .ssim = true, .flip = true});
  };
  CHECK(perceive(golden, actual).ssim == 1);
  CHECK(perceive(golden, actual).flip->max == 0);

  actual.values[3 * (250 * 20 + 100)] = NAN;
  CHECK(perceive(golden, actual).flip->max == 1);
  CHECK(perceive(golden, actual).ssim < 1);
  CHECK(perceive(golden, actual, {{100, 20, 1, 1}}).flip->max == 0);
  CHECK(perceive(golden, actual, {{100, 20, 1, 1}}).ssim == 1);
  CHECK(perceive(golden, actual, {{150, 0, 100, 53}}).flip->mean > perceive(golden, actual).flip->mean);

  Picture black = golden;
  std::ranges::fill(black.values, 0);
  CHECK(perceive(black, black).flip->mean == 0);
  const Metrics lit = perceive(black, golden);
  CHECK((lit.flip->mean > 0.5 && lit.flip->mean <= 1));
  CHECK(std::isfinite(lit.psnr + lit.mean_rel + lit.flip->first_exposure + lit.flip->last_exposure));
  Picture star = black;
  star.values[0] = 5;
  CHECK(perceive(star, black).flip->exposures == 2);
}

}  // namespace
}  // namespace lockstep::test
