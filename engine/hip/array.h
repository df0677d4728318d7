#pragma once

#include "engine/hip/backing.h"
#include "engine/hip/runtime.h"
#include "trace/event.h"

namespace lockstep::engine::hip {

/// A HIP array whose contents are read and written in the recorded format, whatever its backing.
class Array {
 public:
  /// Zeroed.
  Array(const Runtime& runtime, const trace::ArrayShape& shape);

  ArrayHandle handle() const { return handle_.get(); }
  const trace::ArrayShape& shape() const { return shape_; }

  /// Any range of bytes. Call round_strays() first if a kernel has run.
  void read(uint64_t offset, MutableByteView into) const;
  void write(uint64_t offset, ByteView bytes);

  /// Queues a copy of the whole backing to device memory, with nothing between its rows.
  void copy_backing(Address to) const;

  /// Finds the backing values that are no code of the format, and puts the nearest code in their place.
  Strays round_strays();

 private:
  enum class Direction : uint8_t { to_host, to_array };

  /// Rows count on through the slices.
  Strays read_rows(uint64_t first, MutableByteView into) const;
  void write_rows(uint64_t first, ByteView rows);
  void transfer(uint64_t first, ByteView backing_rows, Direction direction) const;
  /// The bytes of as many rows from `first` on as are handled at a time.
  uint64_t batch_bytes(uint64_t first) const;

  const Runtime& runtime_;
  trace::ArrayShape shape_;
  uint64_t backing_row_bytes_;
  Owned<ArrayHandle> handle_;
};

}  // namespace lockstep::engine::hip
