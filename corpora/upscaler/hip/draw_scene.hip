#include "upscaler.h"

#include "../scene.cuh"

namespace lockstep::corpus::upscaler {

extern "C" __global__ void draw_scene(DrawScene p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const float height = static_cast<float>(p.size.height);
  const float across = fmaf(static_cast<float>(p.size.width), -0.5f, centre(x) + p.jitter.x);
  const Sample sample = scene(across / height, (centre(y) + p.jitter.y) / height, p.time, p.seed);
  const float back = height * -kScale;
  store_halves(p.colour, x, y, sample.colour, 1.0f);
  store_halves(p.motion, x, y, {sample.velocity.x * back, sample.velocity.y * back, 0.0f}, 0.0f);
  store_words(p.depth, x, y, {{bits_of(sample.depth)}});
}

}  // namespace lockstep::corpus::upscaler
