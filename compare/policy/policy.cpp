#include "compare/policy/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cfloat>

#include "base/names.h"

namespace lockstep::compare {
namespace {

using Figure = std::optional<double>;

template <auto Member>
Figure field(const Metrics& metrics) {
  return static_cast<double>(metrics.*Member);
}

Figure of_peak(const Metrics& metrics) {
  return metrics.max_abs / metrics.peak;
}

Figure differing_share(const Metrics& metrics) {
  return static_cast<double>(metrics.differing_values) /
         static_cast<double>(std::max<uint64_t>(metrics.values, 1));
}

Figure ssim(const Metrics& metrics) {
  return metrics.ssim;
}

template <auto Member>
Figure flip(const Metrics& metrics) {
  return metrics.flip ? Figure(*metrics.flip.*Member) : std::nullopt;
}

constexpr double under_one = 1 - DBL_EPSILON;

constexpr std::array<LimitKind, 12> kinds{{
    {"min_psnr", "PSNR", " dB", true, 0, 1000, field<&Metrics::psnr>, Scale::peak},
    {"max_abs", "largest error", "", false, 0, DBL_MAX, field<&Metrics::max_abs>},
    {"max_abs_of_peak", "largest error", " of peak", false, 0, under_one, of_peak, Scale::peak},
    {"max_mean_abs", "mean error", "", false, 0, DBL_MAX, field<&Metrics::mean_abs>},
    {"max_rel", "largest relative error", "", false, 0, DBL_MAX, field<&Metrics::max_rel>, Scale::ratio},
    {"max_mean_rel", "mean relative error", "", false, 0, DBL_MAX, field<&Metrics::mean_rel>, Scale::ratio},
    {"max_rmse", "RMS error", "", false, 0, DBL_MAX, field<&Metrics::rmse>},
    {"max_steps", "largest distance", " steps", false, 0, 0x1p52, field<&Metrics::max_steps>},
    {"max_differing_share", "share of differing values", "", false, 0, under_one, differing_share,
     Scale::ratio},
    {"min_ssim", "SSIM", "", true, 0, 1, ssim, Scale::peak},
    {"max_mean_flip", "mean FLIP", "", false, 0, under_one, flip<&Flip::mean>, Scale::peak},
    {"max_flip", "largest FLIP", "", false, 0, under_one, flip<&Flip::max>, Scale::peak},
}};

/// With enough digits to tell it from the limit.
std::string against(double measured, double limit) {
  const std::string brief = fmt::format("{:.4g}", measured);
  return brief == fmt::format("{:.4g}", limit) ? fmt::format("{}", measured) : brief;
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void check_non_finite(const NonFinite& found, std::vector<Violation>& broken) {
  if (found.introduced != 0)
    broken.push_back({"non_finite", count_of(found.introduced, "new non-finite value")});
  if (found.lost + found.changed != 0) {
    broken.push_back({"non_finite", count_of(found.lost + found.changed, "non-finite value") +
                                        " of the golden not reproduced"});
  }
}

}  // namespace

std::span<const LimitKind> limit_kinds() {
  return kinds;
}

bool Rule::has_limit(std::string_view key) const {
  return std::ranges::any_of(limits, [&](const Limit& limit) { return limit.kind().key == key; });
}

std::string Rule::label() const {
  if (name.empty()) return fmt::format("the rule at line {}", line);
  return fmt::format("rule '{}' (line {})", printable(name), line);
}

MetricOptions metric_options(const Rule& rule) {
  MetricOptions options{.channels = rule.channels,
                        .masks = rule.masks,
                        .peak = rule.peak,
                        .peak_is_largest = rule.peak_is_largest};
  for (const OutlierLimit& limit : rule.outliers) options.thresholds.push_back(limit.over);
  options.ssim = rule.has_limit("min_ssim");
  options.flip = rule.has_limit("max_mean_flip") || rule.has_limit("max_flip");
  return options;
}

std::vector<Violation> violations(const Rule& rule, const Metrics& metrics) {
  std::vector<Violation> broken;
  check_non_finite(metrics.non_finite, broken);
  if (metrics.differing_padding != 0) {
    broken.push_back({"padding", count_of(metrics.differing_padding, "differing byte") + " between rows"});
  }
  if (metrics.differing_values == 0) return broken;
  if (!rule.has_limit()) {
    broken.push_back(
        {"identical", count_of(metrics.differing_values, "differing value") + ", where none may"});
  }
  for (const Limit& limit : rule.limits) {
    const LimitKind& kind = limit.kind();
    const Figure figure = kind.read(metrics);
    if (figure && kind.allows(*figure, limit.value)) continue;
    broken.push_back({std::string(kind.key),
                      figure ? fmt::format("{} {}{} is {} {}", kind.figure, against(*figure, limit.value),
                                           kind.unit, kind.is_minimum ? "under" : "over", limit.value)
                             : fmt::format("{} cannot be measured", kind.figure)});
  }
  for (size_t index = 0; index < rule.outliers.size(); ++index) {
    const OutlierLimit& limit = rule.outliers[index];
    const double share = metrics.outliers.at(index).share;
    if (share <= limit.max_share) continue;
    broken.push_back({"outliers", fmt::format("{}% of values are off by over {}{}, and {:g}% may be",
                                              against(100 * share, 100 * limit.max_share), limit.over.error,
                                              limit.over.of_peak ? " of peak" : "", 100 * limit.max_share)});
  }
  return broken;
}

}  // namespace lockstep::compare
