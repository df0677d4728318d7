#include "engine/hip/resource.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::engine::hip {
namespace {

using trace::page_size;

constexpr size_t pages_per_read = 256;

uint64_t row_start(const trace::Place& place, const trace::Extent& extent, uint64_t row) {
  return row % extent.height * place.row_pitch + row / extent.height * place.slice_pitch;
}

/// From the box's first byte to its last.
uint64_t span_of(const trace::Place& place, const trace::Extent& extent) {
  return row_start(place, extent, extent.height * extent.depth - 1) + extent.width;
}

bool is_contiguous(const trace::Place& place, const trace::Extent& extent) {
  return (extent.height == 1 || place.row_pitch == extent.width) &&
         (extent.depth == 1 || place.slice_pitch == extent.width * extent.height);
}

}  // namespace

Resource::Resource(const Runtime& runtime, Address address, uint64_t size)
    : runtime_(runtime), address_(address), size_(size) {}

Resource::Resource(const Runtime& runtime, const trace::ArrayShape& shape)
    : runtime_(runtime), size_(shape.bytes()), array_(std::make_unique<Array>(runtime, shape)) {}

void Resource::read(uint64_t offset, MutableByteView into) const {
  check_inside(offset, into.size());
  if (into.empty()) return;
  if (array_) return array_->read(offset, into);
  LOCKSTEP_HIP(runtime_, hipMemcpyDtoH, into.data(), address_ + offset, into.size());
}

void Resource::write(uint64_t offset, ByteView bytes) {
  check_inside(offset, bytes.size());
  if (bytes.empty()) return;
  suspect(offset, bytes.size());
  if (array_) return array_->write(offset, bytes);
  LOCKSTEP_HIP(runtime_, hipMemcpyHtoD, address_ + offset, bytes.data(), bytes.size());
  LOCKSTEP_HIP(runtime_, hipDeviceSynchronize);
}

void Resource::read_box(const trace::Place& place, const trace::Extent& extent,
                        MutableByteView packed) const {
  if (is_contiguous(place, extent)) return read(place.offset, packed);
  check_inside(place.offset, span_of(place, extent));
  Bytes span(span_of(place, extent));
  read(place.offset, span);
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row)
    std::copy_n(&span[row_start(place, extent, row)], extent.width, &packed[row * extent.width]);
}

void Resource::write_box(const trace::Place& place, const trace::Extent& extent, ByteView packed) {
  if (is_contiguous(place, extent)) return write(place.offset, packed);
  check_inside(place.offset, span_of(place, extent));
  Bytes span(span_of(place, extent));
  read(place.offset, span);
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row)
    std::copy_n(&packed[row * extent.width], extent.width, &span[row_start(place, extent, row)]);
  write(place.offset, span);
}

void Resource::copy_from(const Resource& source, uint64_t from, uint64_t to, uint64_t size) {
  source.check_inside(from, size);
  check_inside(to, size);
  suspect(to, size);
  LOCKSTEP_HIP(runtime_, hipMemcpyDtoD, address_ + to, source.address_ + from, size);
  LOCKSTEP_HIP(runtime_, hipDeviceSynchronize);
}

void Resource::collect_changes(trace::ResourceId id, ThreadPool& pool,
                               std::vector<trace::PageChange>& changes) {
  Bytes bytes;
  std::vector<Hash> found;
  for (uint32_t first = 0; first < suspect_.size();) {
    uint32_t end = first;
    while (end < suspect_.size() && suspect_[end] && end - first < pages_per_read) ++end;
    if (end == first) {
      ++first;
      continue;
    }
    bytes.resize(std::min(end * page_size, size_) - first * page_size);
    read(first * page_size, bytes);
    found.resize(end - first);
    pool.for_each(found.size(), [&](size_t i) { found[i] = trace::hash_page(trace::page_of(bytes, i)); });
    for (const Hash& hash : found) {
      if (std::exchange(hashes_[first], hash) != hash) changes.push_back({id, first, hash});
      suspect_[first++] = false;
    }
  }
}

void Resource::check_inside(uint64_t offset, uint64_t size) const {
  if (!fits(offset, size, size_))
    fail("{} bytes at offset {} lie outside a resource of {} bytes", size, offset, size_);
}

void Resource::suspect(uint64_t offset, uint64_t size) {
  for (uint64_t page = offset / page_size; page < trace::page_count(offset + size); ++page)
    suspect_[page] = true;
}

}  // namespace lockstep::engine::hip
