#pragma once

// Every metric again, one value at a time and straight from its definition. It shares no arithmetic with
// compare/.

#include "compare/metrics/metrics.h"

namespace lockstep::test {

long double reference_value(image::Element element, uint64_t bits, uint32_t channel);

/// All but SSIM and FLIP.
compare::Metrics reference_metrics(const image::Layout& layout, const compare::Contents& contents,
                                   const compare::MetricOptions& options);

/// Interleaved RGB.
struct Picture {
  int width = 0;
  int height = 0;
  std::vector<float> values;

  ByteView bytes() const {
    return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(float)};
  }
  image::Layout layout() const {
    return {image::Element::f32, 3, static_cast<uint64_t>(width), static_cast<uint64_t>(height)};
  }
};

/// With two-dimensional filters, in double precision.
double reference_ssim(const Picture& golden, const Picture& actual, double peak);
compare::Flip reference_flip(const Picture& golden, const Picture& actual, bool hdr,
                             double pixels_per_degree);

}  // namespace lockstep::test
