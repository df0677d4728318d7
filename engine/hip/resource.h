#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "engine/hip/array.h"

namespace lockstep::engine::hip {

/// The contents of a buffer, variable or array on the device, and the hashes that its pages last had.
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

  /// Takes it that any page may have changed.
  void suspect_all() { suspect(0, size_); }
  /// Reads the suspect pages back, and adds those whose hash is new.
  void collect_changes(trace::ResourceId id, ThreadPool& pool, std::vector<trace::PageChange>& changes);

 private:
  void check_inside(uint64_t offset, uint64_t size) const;
  void suspect(uint64_t offset, uint64_t size);

  const Runtime& runtime_;
  Address address_ = 0;
  uint64_t size_;
  std::unique_ptr<Array> array_;
  std::vector<Hash> hashes_ = std::vector<Hash>(trace::page_count(size_), trace::zero_page());
  std::vector<bool> suspect_ = std::vector<bool>(trace::page_count(size_), true);
};

}  // namespace lockstep::engine::hip
