#include "../hip/upscaler.h"

#include "../../common/hip/wmma.h"
#include "../engine/fused_layers.h"

namespace lockstep::corpus::upscaler {

__device__ inline Fragment clamp_and_pack(Sums sums) {
  Fragment packed;
  for (float& sum : sums.row) sum = sum > 0.0f ? sum : 0.0f;
  for (uint32_t i = 0; i < 4; ++i) packed.pair[i] = pack_halves(sums.row[2 * i], sums.row[2 * i + 1]);
  return packed;
}

/// A wave takes 16 rows. The products are made transposed, which leaves each lane with just the eight hidden
/// values that it must give to the second: they stay in its registers.
extern "C" __global__ void fused_layers(FusedLayers p) {
  const uint32_t lane = threadIdx.x % 32;
  const uint32_t row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16 + lane % 16;
  const auto fragment = [lane](const uint32_t* matrix, uint32_t line, uint32_t lines) {
    return line < lines ? reinterpret_cast<const Fragment*>(matrix)[line * 2 + lane / 16] : Fragment{};
  };
  Sums bias;
  for (uint32_t i = 0; i < 8; ++i)
    bias.row[i] = from_half(p.hidden_bias[lane / 16 * 4 + i / 2] >> i % 2 * 16);

  const Fragment features = fragment(p.features, row, p.rows);
  const Fragment hidden =
      clamp_and_pack(wmma(fragment(p.hidden_weights, lane % 16, kFeatures), features, bias, lane));
  const Fragment answers =
      clamp_and_pack(wmma(fragment(p.answer_weights, lane % 16, kAnswers), hidden, {}, lane));
  if (row < p.rows && lane < 16) reinterpret_cast<Fragment*>(p.answers)[row] = answers;
}

}  // namespace lockstep::corpus::upscaler
