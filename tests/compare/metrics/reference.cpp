#include "tests/compare/metrics/reference.h"

#include <algorithm>
#include <cmath>

namespace lockstep::test {
namespace {

using image::ChannelKind;
using image::Element;

int width_of(Element element, uint32_t channel) {
  return element == Element::unorm10 ? (channel == 3 ? 2 : 10) : 8 * static_cast<int>(element_bytes(element));
}

/// The place of a code among all codes, in order of value.
long double place(Element element, uint64_t bits, uint32_t channel) {
  const ChannelKind kind = kind_of(element);
  const long double half = std::ldexp(1.0L, width_of(element, channel) - 1);
  if (kind == ChannelKind::unsigned_integer || kind == ChannelKind::unorm || bits < half) return bits;
  return kind == ChannelKind::floating ? half - bits : bits - 2 * half;
}

long double float_value(Element element, uint64_t bits) {
  const int width = width_of(element, 0);
  const int fraction_bits = element == Element::e4m3   ? 3
                            : element == Element::e5m2 ? 2
                            : element == Element::f16  ? 10
                            : element == Element::bf16 ? 7
                            : element == Element::f32  ? 23
                                                       : 52;
  const int top = (1 << (width - 1 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits) & top;
  const uint64_t fraction = bits % (uint64_t{1} << fraction_bits);
  const long double sign = bits >> (width - 1) != 0 ? -1 : 1;
  if (exponent == top && element != Element::e4m3) return fraction == 0 ? sign * INFINITY : NAN;
  if (exponent == top && fraction == 7) return NAN;
  return sign *
         std::ldexp(std::ldexp(static_cast<long double>(fraction), -fraction_bits) + (exponent != 0 ? 1 : 0),
                    std::max(exponent, 1) - top / 2);
}

bool chosen(const compare::MetricOptions& options, const compare::Position& at, uint32_t channel) {
  for (const compare::Rectangle& mask : options.masks) {
    if (at.x >= mask.x && at.x - mask.x < mask.width && at.y >= mask.y && at.y - mask.y < mask.height)
      return false;
  }
  return options.channels.empty() || std::ranges::count(options.channels, channel) != 0;
}

struct Reference {
  const image::Layout& layout;
  const compare::Contents& contents;
  const compare::MetricOptions& options;
  compare::Metrics m{};
  std::vector<long double> errors{};
  std::vector<long double> ratios{};
  uint64_t mismatched = 0;

  /// Gives the value if it counts and differs.
  std::optional<compare::WorstPixel> add_value(const compare::Position& at, uint32_t channel) {
    const auto bits = [&](ByteView side) {
      return channel_bits(layout.element, &side[layout.offset(at.x, at.y, at.z)], channel);
    };
    const uint64_t golden_bits = bits(contents.golden);
    const uint64_t actual_bits = bits(contents.actual);
    const long double golden = reference_value(layout.element, golden_bits, channel);
    const long double actual = reference_value(layout.element, actual_bits, channel);
    const bool finite = std::isfinite(golden) && std::isfinite(actual);
    const bool mismatch = !finite && golden != actual && !(std::isnan(golden) && std::isnan(actual));
    m.non_finite.golden += !std::isfinite(golden);
    m.non_finite.actual += !std::isfinite(actual);
    if (mismatch) {
      ++(std::isfinite(golden)   ? m.non_finite.introduced
         : std::isfinite(actual) ? m.non_finite.lost
                                 : m.non_finite.changed);
    }
    if (!chosen(options, at, channel)) return std::nullopt;
    if (m.writes) {
      const bool by_golden = golden_bits != bits(contents.golden_before);
      const bool by_actual = actual_bits != bits(contents.actual_before.empty() ? contents.golden_before
                                                                                : contents.actual_before);
      *m.writes = {m.writes->golden + by_golden, m.writes->actual + by_actual,
                   m.writes->missed + (by_golden && !by_actual), m.writes->extra + (by_actual && !by_golden)};
      if (options.only_changed && !by_golden && !by_actual && golden_bits == actual_bits) return std::nullopt;
    }
    ++m.values;
    mismatched += mismatch;
    if (std::isfinite(golden)) m.peak = std::max(m.peak, static_cast<double>(std::abs(golden)));
    long double error = mismatch ? INFINITY : 0;
    if (finite) {
      error = std::min<long double>(std::abs(actual - golden), std::numeric_limits<double>::max());
      errors.push_back(error);
      ratios.push_back(error == 0 ? 0 : golden == 0 ? 1 : std::min(error / std::abs(golden), 1e300L));
      add_steps(static_cast<uint64_t>(std::abs(place(layout.element, actual_bits, channel) -
                                               place(layout.element, golden_bits, channel))));
    }
    if (golden_bits == actual_bits) return std::nullopt;
    ++m.differing_values;
    return compare::WorstPixel{
        at,          channel,     static_cast<double>(golden), static_cast<double>(actual),
        golden_bits, actual_bits, static_cast<double>(error)};
  }

  void add_steps(uint64_t steps) {
    m.max_steps = std::max(m.max_steps, steps);
    size_t bucket = 0;
    while (compare::bucket_limit(bucket) < steps) ++bucket;
    m.step_histogram.resize(std::max(m.step_histogram.size(), bucket + 1));
    ++m.step_histogram[bucket];
  }

  void add_pixel(const compare::Position& at) {
    const uint64_t values_before = m.values;
    std::optional<compare::WorstPixel> worst;
    for (uint32_t channel = 0; channel < layout.channels; ++channel) {
      const auto value = add_value(at, channel);
      if (value && (!worst || value->error > worst->error)) worst = value;
    }
    m.pixels += m.values != values_before;
    if (!worst) return;
    ++m.differing_pixels;
    m.worst.push_back(*worst);
    const compare::Box box = m.box.value_or(compare::Box{at, at});
    m.box = {{std::min(box.first.x, at.x), std::min(box.first.y, at.y), box.first.z},
             {std::max(box.last.x, at.x), std::max(box.last.y, at.y), at.z}};
  }

  void finish() {
    m.peak = options.peak.value_or(m.peak);
    long double mean_abs = 0;
    long double mean_rel = 0;
    long double mean_square = 0;
    for (size_t i = 0; i < errors.size(); ++i) {
      m.max_abs = std::max(m.max_abs, static_cast<double>(errors[i]));
      m.max_rel = std::max(m.max_rel, static_cast<double>(ratios[i]));
      mean_abs += errors[i] / errors.size();
      mean_rel += ratios[i] / errors.size();
      mean_square += errors[i] * errors[i] / errors.size();
    }
    m.mean_abs = static_cast<double>(mean_abs);
    m.mean_rel = static_cast<double>(mean_rel);
    m.rmse = static_cast<double>(std::sqrt(mean_square));
    m.psnr = static_cast<double>(10 * std::log10(m.peak / mean_square * m.peak));
    for (const compare::Threshold& threshold : options.thresholds) {
      const double limit = threshold.error * (threshold.of_peak ? m.peak : 1);
      const uint64_t over =
          mismatched + std::ranges::count_if(errors, [&](long double error) { return error > limit; });
      m.outliers.push_back(
          {threshold, over,
           over == 0 ? 0 : static_cast<double>(over) / static_cast<double>(errors.size() + mismatched)});
    }
    std::ranges::stable_sort(m.worst, std::greater{}, &compare::WorstPixel::error);
    m.worst.resize(std::min<size_t>(m.worst.size(), options.worst_pixels));
    for (uint64_t i = 0; i < layout.bytes(); ++i) {
      m.differing_padding +=
          i % layout.pitch() >= layout.row_bytes() && contents.golden[i] != contents.actual[i];
    }
  }
};

}  // namespace

long double reference_value(Element element, uint64_t bits, uint32_t channel) {
  const long double codes = std::ldexp(1.0L, width_of(element, channel));
  switch (kind_of(element)) {
    case ChannelKind::floating: return float_value(element, bits);
    case ChannelKind::unorm: return bits / (codes - 1);
    case ChannelKind::snorm: return std::max(-1.0L, place(element, bits, channel) / (codes / 2 - 1));
    default: return place(element, bits, channel);
  }
}

compare::Metrics reference_metrics(const image::Layout& layout, const compare::Contents& contents,
                                   const compare::MetricOptions& options) {
  Reference reference{layout, contents, options};
  if (!contents.golden_before.empty()) reference.m.writes.emplace();
  for (uint64_t i = 0; i < layout.pixels(); ++i) {
    reference.add_pixel(
        {i % layout.width, i / layout.width % layout.height, i / layout.width / layout.height});
  }
  reference.finish();
  return reference.m;
}

}  // namespace lockstep::test
