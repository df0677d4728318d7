#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// Adds this frame's samples to the history, each by its nearness to the output pixel.
extern "C" __global__ void accumulate(Accumulate p) {
  int x, y;
  if (!locate(p.size, x, y)) return;
  const Extent drawn{p.size.width / kScale, p.size.height / kScale};
  const int2 own{x / kScale, y / kScale};
  const uint32_t answers = p.answers[(static_cast<int64_t>(own.y) * drawn.width + own.x) * (kAnswers / 2)];
  const float distrust = clamp01(from_half(answers >> 16 * kDistrust));
  const float4 history = fetch(p.reprojected, p.size, x, y);
  const float kept = fminf(history.w, 5.0f) * (1.0f - distrust);
  // A narrow filter resolves detail, but leaves holes that only history can fill.
  const float narrowness = fmaf(clamp01(from_half(answers >> 16 * kDetail)), clamp01(kept) * 2.5f, 1.6f);

  float3 sum{};
  float3 low{65504.0f, 65504.0f, 65504.0f};
  float3 high{};
  float weight = 0.0f;
  for (int row = own.y - 1; row <= own.y + 1; ++row) {
    for (int column = own.x - 1; column <= own.x + 1; ++column) {
      const float3 colour = rgb(fetch(p.colour, drawn, column, row));
      const float dx = centre(column) + p.jitter.x - centre(x) / kScale;
      const float dy = centre(row) + p.jitter.y - centre(y) / kScale;
      const float falloff = 1.0f / fmaf(fmaf(dx, dx, dy * dy), narrowness, 1.0f);
      const float nearness = (falloff * falloff) * (falloff * falloff);
      sum = add_scaled(sum, colour, nearness);
      weight += nearness;
      low = lowest(low, colour);
      high = highest(high, colour);
    }
  }
  sum = add_scaled(sum, lowest(highest(rgb(history), low), high), kept);
  weight += kept;
  store_halves(p.history, x, y, sum * (1.0f / weight), weight);
}

}  // namespace lockstep::corpus::upscaler
