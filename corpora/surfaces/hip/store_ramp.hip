#include "../../common/hip/store.h"

namespace lockstep::corpus {

/// A thread for each texel, a block for each row. The inputs climb from `first` by `step`, four to a texel.
extern "C" __global__ void store_ramp(Surface surface, float first, float step) {
  const uint32_t x = threadIdx.x, y = blockIdx.x;
  const float red = fmaf(static_cast<float>((y * blockDim.x + x) * 4), step, first);
  const float green = red + step;
  const float blue = green + step;
  store_formatted(surface, x, y, words_of({red, green, blue}, blue + step));
}

}  // namespace lockstep::corpus
