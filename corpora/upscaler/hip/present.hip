#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// A filmic curve, then a gamma of 2.
__device__ float tone(float light) {
  return sqrtf(clamp01(light * fmaf(light, 2.51f, 0.03f) / fmaf(light, fmaf(light, 2.43f, 0.59f), 0.14f)));
}

extern "C" __global__ void present(Present p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const auto at = [&](int dx, int dy) { return rgb(fetch(p.history, p.size, x + dx, y + dy)); };
  const float3 middle = at(0, 0);
  const float3 around = (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1)) * 0.25f;
  const float3 sharp = highest(add_scaled(middle, middle - around, p.sharpness), middle * 0.8f);
  const float3 bloom =
      rgb(filter_normalized(p.bloom, size_of(p.bloom), centre(x) / p.size.width, centre(y) / p.size.height));
  const float3 light = add_scaled(sharp, bloom, p.bloom_strength) * *p.exposure;
  store_formatted(p.output, x, y, words_of({tone(light.x), tone(light.y), tone(light.z)}, 1.0f));
}

}  // namespace lockstep::corpus::upscaler
