#pragma once

#include "base/os/large_buffer.h"

namespace lockstep {

/// Room for one use after another. Fresh memory would cost more in page faults and zeroing than most uses.
class Scratch {
 public:
  /// It holds whatever an earlier use left, and lasts until the next call.
  MutableByteView take(size_t size);

 private:
  LargeBuffer memory_;
};

}  // namespace lockstep
