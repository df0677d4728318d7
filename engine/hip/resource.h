#pragma once

#include <memory>

#include "engine/hip/array.h"

namespace lockstep::engine::hip {

/// From a box's first byte to its last. It has at least one row.
uint64_t span_of(const trace::Place& place, const trace::Extent& extent);

/// The contents of a buffer, variable or array on the device.
class Resource {
 public:
  /// Memory that another owns.
  Resource(const Runtime& runtime, Address address, uint64_t size);
  Resource(const Runtime& runtime, const trace::ArrayShape& shape);

  /// 0 for an array.
  Address address() const { return address_; }
  /// Null unless it is one.
  Array* array() const { return array_.get(); }

  void read(uint64_t offset, MutableByteView into) const;
  void write(uint64_t offset, ByteView bytes);
  /// `packed` holds the box's rows, with nothing between them.
  void read_box(const trace::Place& place, const trace::Extent& extent, MutableByteView packed) const;
  void write_box(const trace::Place& place, const trace::Extent& extent, ByteView packed);
  /// On the device, between two resources that are no arrays.
  void copy_from(const Resource& source, uint64_t from, uint64_t to, uint64_t size);

 private:
  void check_inside(uint64_t offset, uint64_t size) const;

  const Runtime& runtime_;
  Address address_ = 0;
  uint64_t size_;
  std::unique_ptr<Array> array_;
};

}  // namespace lockstep::engine::hip
