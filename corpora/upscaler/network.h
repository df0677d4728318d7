#pragma once

#include <cstdint>

#include "corpora/upscaler/parameters.h"

namespace lockstep::corpus::upscaler {

/// The two layers, as halves. They judge how far history can be trusted and where there is detail.
struct Network {
  uint16_t hidden_weights[kFeatures][kFeatures];
  uint16_t hidden_bias[kFeatures];
  uint16_t answer_weights[kAnswers][kFeatures];
};

/// The weights are written down, not trained.
Network make_network();

}  // namespace lockstep::corpus::upscaler
