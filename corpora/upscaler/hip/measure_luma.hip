#include "upscaler.h"

namespace lockstep::corpus::upscaler {

/// Sums in integers, so that the order of the blocks does not matter.
extern "C" __global__ void measure_luma(MeasureLuma p) {
  constexpr int kWarps = kTile * kTile / 32;
  __shared__ uint32_t warp_sums[kWarps];
  const uint32_t thread = threadIdx.y * kTile + threadIdx.x;
  int x, y;
  uint32_t sum = 0;
  if (locate(p.size, x, y)) sum = static_cast<uint32_t>(luma(rgb(fetch(p.colour, p.size, x, y))) * 256.0f);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance, 32);

  if (thread % 32 == 0) warp_sums[thread / 32] = sum;
  __syncthreads();
  if (thread != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) sum += warp_sums[warp];
  atomicAdd(p.total, sum);
}

}  // namespace lockstep::corpus::upscaler
