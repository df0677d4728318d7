// A native engine on host memory: the upscaler's two dense layers in one pass, with NVIDIA's bits.

#include <algorithm>
#include <array>
#include <cmath>

#include "image/float_format.h"
#include "layers.h"

namespace lockstep::corpus::upscaler {
namespace {

#ifdef PLANTED_FAULT
constexpr bool kClampsHiddenLayer = false;
#else
constexpr bool kClampsHiddenLayer = true;
#endif

uint16_t* halves_at(uint64_t address) {
  return reinterpret_cast<uint16_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

int exponent_of(uint16_t half) {
  return std::max(half >> 10 & 31, 1) - 15;
}

/// As a tensor core sums: each term is cut 25 bits below the largest exponent, and the sum is rounded once.
uint16_t dot(const uint16_t* inputs, const uint16_t* weights, uint16_t bias) {
  std::array<double, kFeatures + 1> terms{};
  terms[kFeatures] = image::half_to_float(bias);
  int largest = terms[kFeatures] != 0 ? exponent_of(bias) : -28;
  for (int i = 0; i < kFeatures; ++i) {
    terms[i] = double{image::half_to_float(inputs[i])} * image::half_to_float(weights[i]);
    if (terms[i] != 0) largest = std::max(largest, exponent_of(inputs[i]) + exponent_of(weights[i]));
  }
  const double unit = std::ldexp(1.0, largest - 25);
  double sum = 0;
  for (const double term : terms) sum += std::trunc(term / unit) * unit;
  return image::to_half(sum);
}

uint16_t clamped(uint16_t half) {
  return (half & 0x8000) != 0 ? 0 : half;
}

const char* run_layers(lockstep_run* run) {
  FusedLayers p{};
  if (const char* problem = map_layers(run, 0, p)) return problem;
  for (size_t row = 0; row < p.rows; ++row) {
    std::array<uint16_t, kFeatures> hidden{};
    for (size_t i = 0; i < kFeatures; ++i) {
      hidden[i] = dot(halves_at(p.features) + row * kFeatures, halves_at(p.hidden_weights) + i * kFeatures,
                      halves_at(p.hidden_bias)[i]);
      if (kClampsHiddenLayer) hidden[i] = clamped(hidden[i]);
    }
    for (size_t i = 0; i < kAnswers; ++i) {
      halves_at(p.answers)[row * kAnswers + i] =
          clamped(dot(hidden.data(), halves_at(p.answer_weights) + i * kFeatures, 0));
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace lockstep::corpus::upscaler

const lockstep_native_engine lockstep_engine = {LOCKSTEP_ENGINE_VERSION,
                                                lockstep::corpus::upscaler::kLayerLaunches,
                                                lockstep::corpus::upscaler::run_layers};
