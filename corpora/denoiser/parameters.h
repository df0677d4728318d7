#pragma once

#include "corpora/common/device_types.h"

namespace lockstep::corpus::denoiser {

constexpr int kWidth = 64;
constexpr int kHeight = 48;
constexpr int kPixels = kWidth * kHeight;
constexpr int kThreads = 128;

/// convolve's weights are 3×3 halves, row by row.
constexpr int kWeights = 9;

/// The packed block that every kernel takes. Tensors have one channel, of f16 or e4m3.
struct Block {
  DevicePointer<const void> input;
  DevicePointer<const void> second;  ///< Weights, or another tensor.
  unsigned long long output;         ///< A tensor's address; for present, a surface.
  uint32_t frame;                    ///< From 1.
  uint32_t stride;                   ///< In pixels, from tap to tap.
};

}  // namespace lockstep::corpus::denoiser
