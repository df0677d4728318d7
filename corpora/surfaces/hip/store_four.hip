#include "../../common/hip/store.h"

namespace lockstep::corpus {

extern "C" __global__ void store_four(Surface surface, int x, int y, Words words) {
  store_formatted(surface, x, y, words);
}

}  // namespace lockstep::corpus
