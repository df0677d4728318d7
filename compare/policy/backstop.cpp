#include "compare/policy/backstop.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "image/element_codec.h"

namespace lockstep::compare {
namespace {

bool has_limit_of(const Rule& rule, std::initializer_list<Scale> scales) {
  return std::ranges::any_of(
      rule.limits, [&](const Limit& limit) { return std::ranges::count(scales, limit.kind().scale) != 0; });
}

bool relies_on_found_peak(const Rule& rule) {
  return !rule.peak &&
         (has_limit_of(rule, {Scale::peak}) ||
          std::ranges::any_of(rule.outliers, [](const OutlierLimit& limit) { return limit.over.of_peak; }));
}

/// A function of the user's may be a mean too. Beside a mean, `max_steps` bounds each error.
bool leaves_errors_unbounded(const Rule& rule) {
  const bool averages =
      rule.has_limit("max_mean_abs") || rule.has_limit("max_rmse") || !rule.python_limits.empty();
  return !rule.has_limit("max_abs") &&
         (!rule.outliers.empty() || has_limit_of(rule, {Scale::peak, Scale::ratio}) ||
          (averages && !rule.has_limit("max_steps")));
}

double enormous_from(const Rule& rule, const OwnSize& sizes) {
  const double scale = std::max(sizes.usual_peak, rule.peak.value_or(0));
  // In a spectrum of a few lines the usual peak is itself noise, which another rounding can dwarf.
  return std::max(OwnSize::enormous_factor * (scale == 0 ? 1 : scale), std::min(sizes.largest / 1024, 1.0));
}

}  // namespace

SizeCheck size_check(const Rule& rule) {
  if (rule.measures_only) return SizeCheck::always;
  return relies_on_found_peak(rule) || leaves_errors_unbounded(rule) ? SizeCheck::if_in_doubt
                                                                     : SizeCheck::never;
}

std::vector<Violation> backstop_violations(const Rule& rule, const OwnSize& sizes) {
  if (relies_on_found_peak(rule) && sizes.is_mostly_wrong()) {
    return {
        {"own_size", fmt::format("{} of {} values are off by over a quarter of their own size; if that is "
                                 "noise, give the rule a 'peak'",
                                 sizes.wrong, sizes.values)}};
  }
  if (leaves_errors_unbounded(rule) && sizes.largest_wrong_error > enormous_from(rule, sizes)) {
    return {{"enormous", fmt::format("an error of {:.4g} dwarfs the data; only 'max_abs' can allow that",
                                     sizes.largest_wrong_error)}};
  }
  return {};
}

Extremes extremes_of(image::Element element) {
  return image::with_codec(element, []<class Codec>(Codec) {
    using Word = typename Codec::Word;
    constexpr Word top_bit = Word{1} << (8 * sizeof(Word) - 1);
    Word lowest = Codec::rank(0);  // An integer's rank is its own inverse.
    Word highest = std::is_same_v<Codec, image::Unorm10Codec> ? Word(Codec::unit) : Word(~lowest);
    if constexpr (Codec::floating) {
      highest = Codec::first_non_finite - 1;
      lowest = highest | top_bit;
    }
    const double span = static_cast<double>(Codec::number(highest)) - Codec::number(lowest);
    return Extremes{span / Codec::unit, span / Codec::from_magnitude(1),
                    static_cast<double>(Codec::rank(highest) - Codec::rank(lowest))};
  });
}

std::string void_limit(const Rule& rule, image::Element element) {
  if (rule.measures_only || !rule.has_limit()) return "";
  // The figures of the worst data that there can be. A peak that is found is as low as it gets.
  const Extremes most = extremes_of(element);
  const double peak = rule.peak.value_or(rule.peak_is_largest ? most.error / most.relative_error : 1);
  const Metrics worst{.peak = peak,
                      .max_abs = most.error,
                      .mean_abs = most.error,
                      .max_rel = most.relative_error,
                      .mean_rel = most.relative_error,
                      .rmse = most.error,
                      .psnr = 20 * (std::log10(peak) - std::log10(most.error)),
                      .max_steps = static_cast<uint64_t>(std::min(most.steps, 0x1p63))};
  const auto sentence = [&](std::string_view key, double value) {
    return fmt::format("{} = {}{} can never fail, as {} values differ by at most {:g}, or {:.0f} steps", key,
                       value, rule.peak ? fmt::format(" with peak = {}", peak) : "", to_string(element),
                       most.error, most.steps);
  };
  for (const Limit& limit : rule.limits) {
    const LimitKind& kind = limit.kind();
    const std::optional<double> figure = kind.read(worst);
    // No policy can hold a share that passes everything.
    if (figure && kind.key != "max_differing_share" && kind.allows(*figure, limit.value))
      return sentence(kind.key, limit.value);
  }
  for (const auto& [over, share] : rule.outliers) {
    if (over.error * (over.of_peak ? peak : 1) >= most.error)
      return sentence(over.of_peak ? "over_of_peak" : "over", over.error);
  }
  return "";
}

}  // namespace lockstep::compare
