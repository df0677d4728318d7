#include "../../common/hip/store.h"

namespace lockstep::corpus {

extern "C" __global__ void store_one(Surface surface, int x, int y, uint32_t word) {
  store_formatted(surface, x, y, {{word}});
}

}  // namespace lockstep::corpus
