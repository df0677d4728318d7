#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// One direction of a blur of what is brighter than the threshold, into pitched memory.
extern "C" __global__ void blur_bloom(BlurBloom p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float u = centre(x) / p.size.width;
  const float v = centre(y) / p.size.height;
  const Extent source = size_of(p.source);
  float3 sum{};
  for (int tap = -4; tap <= 4; ++tap) {
    const float3 colour =
        rgb(filter_normalized(p.source, source, fmaf(tap, p.step_x, u), fmaf(tap, p.step_y, v)));
    const float3 excess = highest(colour - float3{p.threshold, p.threshold, p.threshold}, {});
    sum = add_scaled(sum, excess, static_cast<float>(tap < 0 ? 5 + tap : 5 - tap) * 0.04f);
  }
  auto* texel = reinterpret_cast<uint32_t*>(p.target + static_cast<int64_t>(y) * p.pitch) + 2 * x;
  texel[0] = pack_halves(sum.x, sum.y);
  texel[1] = pack_halves(sum.z, 1.0f);
}

}  // namespace lockstep::corpus::upscaler
