#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// Brightness in [0, 1).
__device__ float compressed_luma(float3 colour) {
  const float value = luma(colour);
  return value / (value + 1.0f);
}

extern "C" __global__ void gather_features(GatherFeatures p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  float features[kFeatures];
  features[kLowestLuma] = 1.0f;
  features[kHighestLuma] = 0.0f;
  for (int tap = 0; tap < 9; ++tap) {
    const float value = compressed_luma(rgb(fetch(p.colour, p.size, x + tap % 3 - 1, y + tap / 3 - 1)));
    features[kLuma + tap] = value;
    features[kLowestLuma] = fminf(features[kLowestLuma], value);
    features[kHighestLuma] = fmaxf(features[kHighestLuma], value);
  }
  const float4 history = filter(p.reprojected, {p.size.width * kScale, p.size.height * kScale},
                                (centre(x) + p.jitter.x) * kScale, (centre(y) + p.jitter.y) * kScale);
  const float4 motion = fetch(p.motion, p.size, x, y);
  const float4 colour = fetch(p.colour, p.size, x, y);
  features[kHistoryLuma] = compressed_luma(rgb(history));
  features[kHistoryWeight] = history.w;
  features[kSpeed] = sqrtf(fmaf(motion.x, motion.x, motion.y * motion.y));
  features[kDepthStep] = fabsf(fetch(p.depth, p.size, x + 1, y).x - fetch(p.depth, p.size, x - 1, y).x);
  features[kSaturation] = clamp01(fabsf(colour.x - colour.z));

  uint32_t* row = p.features + (static_cast<int64_t>(y) * p.size.width + x) * (kFeatures / 2);
  for (int pair = 0; pair < kFeatures / 2; ++pair) {
    row[pair] = pack_halves(features[pair * 2], features[pair * 2 + 1]);
  }
}

}  // namespace lockstep::corpus::upscaler
