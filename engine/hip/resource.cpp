#include "engine/hip/resource.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::engine::hip {
namespace {

uint64_t row_start(const trace::Place& place, const trace::Extent& extent, uint64_t row) {
  return row % extent.height * place.row_pitch + row / extent.height * place.slice_pitch;
}

bool is_contiguous(const trace::Place& place, const trace::Extent& extent) {
  return (extent.height == 1 || place.row_pitch == extent.width) &&
         (extent.depth == 1 || place.slice_pitch == extent.width * extent.height);
}

}  // namespace

uint64_t span_of(const trace::Place& place, const trace::Extent& extent) {
  return row_start(place, extent, extent.height * extent.depth - 1) + extent.width;
}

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
  LOCKSTEP_HIP(runtime_, hipMemcpyDtoD, address_ + to, source.address_ + from, size);
  LOCKSTEP_HIP(runtime_, hipDeviceSynchronize);
}

void Resource::check_inside(uint64_t offset, uint64_t size) const {
  if (!fits(offset, size, size_))
    fail("{} bytes at offset {} lie outside a resource of {} bytes", size, offset, size_);
}

}  // namespace lockstep::engine::hip
