#pragma once

// Each kernel takes one packed block. None has padding, so no byte of a launch is left to chance.

#include "../common/device_types.h"

namespace lockstep::corpus::upscaler {

/// Output pixels for each drawn pixel, and for each bloom pixel, along one axis.
constexpr int kScale = 2;
constexpr int kBloomScale = 4;

/// Image kernels run in square blocks of this side.
constexpr int kTile = 16;

/// What gather_features gives the network for each drawn pixel.
enum Feature {
  kLuma = 0,  ///< Nine of them: the 3×3 neighbourhood, row by row.
  kLowestLuma = 9,
  kHighestLuma,
  kHistoryLuma,
  kHistoryWeight,
  kSpeed,
  kDepthStep,
  kSaturation,
  kFeatures
};

/// What the network answers. The layer is eight wide; the rest go unused.
enum Answer { kDistrust, kDetail, kAnswers = 8 };

/// Where in its pixel the scene is sampled, from the centre, in drawn pixels.
struct Jitter {
  float x;
  float y;
};

struct DrawScene {
  Surface colour;
  Surface motion;  ///< From here to the same point a frame ago, in output pixels.
  Surface depth;
  Extent size;
  Jitter jitter;
  float time;  ///< In frames.
  uint32_t seed;
};

struct MeasureLuma {
  Texture colour;
  DevicePointer<unsigned long long> total;  ///< In 1/256.
  Extent size;
};

struct AdaptExposure {
  DevicePointer<const unsigned long long> total;
  DevicePointer<float> exposure;
  uint32_t pixels;
  float rate;
};

struct DilateMotion {
  Texture depth;
  Texture motion;
  Surface dilated;
  Extent size;
};

struct ReprojectHistory {
  Texture history;
  Texture motion;
  Surface reprojected;
  Extent size;
};

struct GatherFeatures {
  Texture colour;
  Texture depth;
  Texture motion;
  Texture reprojected;
  DevicePointer<uint32_t> features;
  Extent size;
  Jitter jitter;
};

/// Tensors are pairs of halves. Weights lie output by output, kFeatures to each.
struct DenseLayer {
  DevicePointer<const uint32_t> input;
  DevicePointer<const uint32_t> weights;
  DevicePointer<const uint32_t> bias;  ///< Null for none.
  DevicePointer<uint32_t> output;
  uint32_t rows;
  uint32_t outputs;  ///< A multiple of 8.
};

struct Accumulate {
  Texture colour;
  Texture reprojected;
  DevicePointer<const uint32_t> answers;
  Surface history;  ///< Alpha is the weight of the samples gathered so far.
  Extent size;
  Jitter jitter;
};

struct BlurBloom {
  Texture source;
  DevicePointer<uint8_t> target;
  uint32_t pitch;
  float threshold;
  Extent size;
  float step_x;  ///< Between taps, in normalized coordinates.
  float step_y;
};

struct Present {
  Surface history;  ///< Read with `tex`.
  Texture bloom;
  DevicePointer<const float> exposure;
  Surface output;
  Extent size;
  float sharpness;
  float bloom_strength;
};

}  // namespace lockstep::corpus::upscaler
