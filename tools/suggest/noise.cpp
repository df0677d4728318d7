#include "tools/suggest/noise.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compare/policy/backstop.h"

namespace lockstep::tools {
namespace {

using image::Element;

/// A value that crosses a power of two doubles its ulp, and the worst of many errors varies as much again.
constexpr double room_for_largest_error = 4;
/// One value may be further off than the rest: a narrower type on the way may have rounded the other way.
constexpr double least_explained_share = 0x1p-7;
/// A largest value that is this many times the median says little about the rest.
constexpr double uneven_from = 1024;

/// A mean over few errors varies more from one input to the next.
double room_for_mean(uint64_t errors) {
  return 1.7 + 16 / std::sqrt(static_cast<double>(std::max<uint64_t>(errors, 1)));
}

struct Precision {
  double step = 0;             ///< Of a float, as a share of its value.
  uint64_t explained_steps{};  ///< How far the roundings of a long computation add up. A power of two.
};

Precision precision_of(Element element) {
  switch (element) {
    case Element::f64: return {0x1p-52, 1024};
    case Element::f32: return {0x1p-23, 1024};
    case Element::f16: return {0x1p-10, 32};
    case Element::bf16: return {0x1p-7, 8};
    case Element::e4m3: return {0x1p-3, 2};
    case Element::e5m2: return {0x1p-2, 2};
    case Element::unorm16:
    case Element::snorm16: return {0, 256};
    case Element::unorm10: return {0, 16};
    default: return {0, element_bytes(element) == 1 ? 4U : 1U};
  }
}

std::string why_unexplained(const compare::Metrics& metrics, const compare::OwnSize& sizes, Element element) {
  if (sizes.is_mostly_wrong())
    return fmt::format("{} of {} values are off by over a quarter of their own size", sizes.wrong,
                       sizes.values);
  const auto [step, explained] = precision_of(element);
  uint64_t beyond = 0;
  for (size_t bucket = 0; bucket < metrics.step_histogram.size(); ++bucket)
    beyond += compare::bucket_limit(bucket) > explained ? metrics.step_histogram[bucket] : 0;
  // A float that is near zero by cancellation is many steps off, so some may be.
  if (is_floating(element) ? 4 * beyond >= metrics.values : beyond != 0) {
    return fmt::format("{} of {} values are off by more steps of {} than {}", beyond, metrics.values,
                       to_string(element), explained);
  }
  // Integers that are off by one throughout are another index or count, not a float that fell the other way.
  const bool is_count = kind_of(element) == image::ChannelKind::unsigned_integer ||
                        kind_of(element) == image::ChannelKind::signed_integer;
  if (is_count && metrics.differing_values > std::max<uint64_t>(metrics.values / 4, 1))
    return fmt::format("{} of {} integers differ", metrics.differing_values, metrics.values);
  const double share = is_floating(element)
                           ? std::max(step * static_cast<double>(explained), least_explained_share)
                           : compare::OwnSize::wrong_from;
  if (sizes.largest != 0 &&
      (metrics.max_abs > share * sizes.largest || sizes.largest_wrong_error > 2 * share * sizes.usual_peak)) {
    return fmt::format("a value is off by {:.3g}, where half are under {:.3g}", metrics.max_abs,
                       2 * sizes.median);
  }
  return "";
}

/// With room, but short of what would pass everything.
double with_room(double measured, double room, double most) {
  return std::min(measured * room, measured / 2 + std::min(most, 1e308) / 2);
}

}  // namespace

void Noise::add(const compare::Difference& difference) {
  const compare::Metrics& metrics = *difference.metrics;
  if (!metrics.own_size) return;
  const compare::OwnSize& sizes = *metrics.own_size;
  const Element element = difference.layout->element;
  ++steps_;
  worst_.add(difference);
  if (unexplained_.empty()) unexplained_ = why_unexplained(metrics, sizes, element);
  scales_ &= is_floating(element) && sizes.largest != 0 && sizes.largest < uneven_from * sizes.median;
  counts_steps_ &= (!is_floating(element) || element_bytes(element) == 1) && metrics.max_steps <= UINT32_MAX;

  const compare::Extremes most = compare::extremes_of(element);
  const double steps =
      with_room(static_cast<double>(std::min<uint64_t>(metrics.max_steps, UINT32_MAX)), 2, most.steps);
  most_steps_ = std::max(most_steps_, static_cast<uint64_t>(steps));
  // The limit on the mean allows one error at the limit on the largest.
  const double one_of_all = 1 / std::sqrt(static_cast<double>(metrics.values));
  const double abs = with_room(metrics.max_abs, room_for_largest_error, most.error);
  const double rmse = with_room(metrics.rmse, room_for_mean(metrics.differing_values), most.error);
  abs_ = std::max(abs_, abs);
  rmse_ = std::max({rmse_, rmse, abs * one_of_all});
  if (!scales_) return;
  // The few errors of this input may all have fallen on small values.
  const double share = std::max(abs / sizes.largest, 2 * precision_of(element).step);
  abs_of_largest_ = std::max(abs_of_largest_, share);
  rmse_of_largest_ = std::max({rmse_of_largest_, rmse / sizes.largest, share * one_of_all});
}

std::string Noise::limits() const {
  const bool is_relative = scales_ && unexplained_.empty() && rmse_of_largest_ < 0.5;
  std::string text = is_relative ? "peak = \"largest\"\n" : "";
  if (counts_steps_) {
    text += fmt::format("max_steps = {}\n", most_steps_);
  } else if (is_relative) {
    text += fmt::format("max_abs_of_peak = {:.3g}\n", abs_of_largest_);
  } else {
    text += fmt::format("max_abs = {:.3g}\n", abs_);
  }
  return text + (is_relative ? fmt::format("min_psnr = {:.1f}\n", -20 * std::log10(rmse_of_largest_))
                             : fmt::format("max_rmse = {:.3g}\n", rmse_));
}

}  // namespace lockstep::tools
