#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// Catmull-Rom along one axis as three taps: the linear filter merges the middle two of its four.
struct CubicTaps {
  float position[3];
  float weight[3];
};

__device__ CubicTaps cubic_taps(float position) {
  const float first = floorf(position - 0.5f) + 0.5f;
  const float t = position - first;
  const float before = t * fmaf(t, fmaf(t, -0.5f, 1.0f), -0.5f);
  const float second = t * fmaf(t, fmaf(t, -1.5f, 2.0f), 0.5f);
  const float after = t * t * fmaf(t, 0.5f, -0.5f);
  const float middle = 1.0f - before - after;
  return {{first - 1.0f, first + second / middle, first + 2.0f}, {before, middle, after}};
}

extern "C" __global__ void reproject_history(ReprojectHistory p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float4 motion = load_texel(p.motion, x / kScale, y / kScale);
  const float2 then{centre(x) + motion.x, centre(y) + motion.y};
  const CubicTaps columns = cubic_taps(then.x);
  const CubicTaps rows = cubic_taps(then.y);

  float3 colour{};
  float weight = 0.0f;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      const float4 texel = filter(p.history, p.size, columns.position[column], rows.position[row]);
      colour = add_scaled(colour, rgb(texel), columns.weight[column] * rows.weight[row]);
      if (row == 1 && column == 1) weight = texel.w;
    }
  }
  const bool was_seen = then.x > 0.0f && then.y > 0.0f && then.x < p.size.width && then.y < p.size.height;
  store_halves(p.reprojected, x, y, highest(colour, {}), was_seen ? weight : 0.0f);
}

}  // namespace lockstep::corpus::upscaler
