#pragma once

#include "../parameters.h"

namespace lockstep::corpus::upscaler {

/// Both dense layers as one. Tensors are laid out as in DenseLayer.
struct FusedLayers {
  DevicePointer<const uint32_t> features;
  DevicePointer<const uint32_t> hidden_weights;
  DevicePointer<const uint32_t> hidden_bias;
  DevicePointer<const uint32_t> answer_weights;
  DevicePointer<uint32_t> answers;
  uint32_t rows;
};

}  // namespace lockstep::corpus::upscaler
