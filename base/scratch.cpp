#include "base/scratch.h"

#include <algorithm>

namespace lockstep {

MutableByteView Scratch::take(size_t size) {
  constexpr size_t least = 64 << 10;
  // One huge use must not keep its memory for the rest of the run.
  constexpr size_t most_kept = 256 << 20;
  if (size > memory_.size() || (memory_.size() > most_kept && size <= most_kept)) {
    memory_ = LargeBuffer();
    memory_ = LargeBuffer(size > most_kept ? size : std::bit_ceil(std::max(size, least)));
  }
  return memory_.view().first(size);
}

}  // namespace lockstep
