#include "corpora/upscaler/network.h"

#include <bit>
#include <cstddef>
#include <initializer_list>

namespace lockstep::corpus::upscaler {
namespace {

/// What each hidden unit responds to.
enum Unit {
  kTooBright,
  kTooDark,
  kContrast,
  kRising,
  kFalling,
  kRisingDown,
  kFallingDown,
  kPeak,
  kPit,
  kFast,
  kMovingEdge,
  kYoung,
  kVivid
};

struct Term {
  int input;
  float weight;
};

/// Rounds toward zero. `value` is in the range of normal halves.
uint16_t to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10));
}

/// Gives every weight a small value, as training would: each product then takes part in the rounding.
template <size_t rows>
void scatter(uint16_t (&weights)[rows][kFeatures], uint32_t seed) {
  for (auto& row : weights) {
    for (uint16_t& weight : row) {
      seed = seed * 1664525 + 1013904223;
      weight = (seed >> 16 & 0x83ff) | to_half(0x1p-11f);
    }
  }
}

void set(uint16_t (&row)[kFeatures], std::initializer_list<Term> terms) {
  for (const Term& term : terms) row[term.input] = to_half(term.weight);
}

}  // namespace

Network make_network() {
  constexpr int kUp = kLuma + 1, kLeft = kLuma + 3, kMiddle = kLuma + 4, kRight = kLuma + 5,
                kDown = kLuma + 7;
  Network network{};
  auto& hidden = network.hidden_weights;
  scatter(hidden, 1);
  set(hidden[kTooBright], {{kHistoryLuma, 1.0f}, {kHighestLuma, -1.0f}});
  set(hidden[kTooDark], {{kLowestLuma, 1.0f}, {kHistoryLuma, -1.0f}});
  set(hidden[kContrast], {{kHighestLuma, 1.0f}, {kLowestLuma, -1.0f}});
  set(hidden[kRising], {{kRight, 0.9f}, {kLeft, -0.9f}});
  set(hidden[kFalling], {{kLeft, 0.9f}, {kRight, -0.9f}});
  set(hidden[kRisingDown], {{kDown, 0.9f}, {kUp, -0.9f}});
  set(hidden[kFallingDown], {{kUp, 0.9f}, {kDown, -0.9f}});
  set(hidden[kPeak], {{kMiddle, 1.2f}, {kUp, -0.3f}, {kLeft, -0.3f}, {kRight, -0.3f}, {kDown, -0.3f}});
  set(hidden[kPit], {{kMiddle, -1.2f}, {kUp, 0.3f}, {kLeft, 0.3f}, {kRight, 0.3f}, {kDown, 0.3f}});
  set(hidden[kFast], {{kSpeed, 0.05f}});
  set(hidden[kMovingEdge], {{kDepthStep, 0.7f}, {kSpeed, 0.02f}});
  set(hidden[kYoung], {{kHistoryWeight, -0.6f}});
  set(hidden[kVivid], {{kSaturation, 0.8f}});
  set(network.hidden_bias,
      {{kTooBright, -0.01f}, {kTooDark, -0.01f}, {kFast, -0.2f}, {kMovingEdge, -0.4f}, {kYoung, 1.0f}});

  auto& answers = network.answer_weights;
  scatter(answers, 2);
  set(answers[kDistrust],
      {{kTooBright, 9.0f}, {kTooDark, 9.0f}, {kContrast, -0.4f}, {kFast, 0.3f}, {kMovingEdge, 0.3f}});
  set(answers[kDetail], {{kContrast, 5.0f},
                         {kRising, 3.0f},
                         {kFalling, 3.0f},
                         {kRisingDown, 3.0f},
                         {kFallingDown, 3.0f},
                         {kPeak, 4.0f},
                         {kPit, 4.0f},
                         {kYoung, -0.5f},
                         {kVivid, 0.1f}});
  return network;
}

}  // namespace lockstep::corpus::upscaler
