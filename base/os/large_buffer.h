#pragma once

#include <memory>

#include "base/bytes.h"

namespace lockstep {

/// Zeroed memory that costs nothing until it is touched, in huge pages where the system has them.
/// Filling a 4K frame's worth of Bytes would take longer than comparing it.
class LargeBuffer {
 public:
  LargeBuffer() = default;
  /// Throws std::bad_alloc.
  explicit LargeBuffer(size_t size);

  uint8_t* data() { return memory_.get(); }
  const uint8_t* data() const { return memory_.get(); }
  size_t size() const { return memory_ ? memory_.get_deleter().size : 0; }
  MutableByteView view() { return {data(), size()}; }
  ByteView view() const { return {data(), size()}; }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* memory) const;
  };

  std::unique_ptr<uint8_t, Unmap> memory_;
};

}  // namespace lockstep
