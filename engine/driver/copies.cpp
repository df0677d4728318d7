#include "engine/driver/copies.h"

#include <algorithm>

namespace lockstep::engine::driver {
namespace {

using namespace cuda;
using trace::Extent;
using trace::Place;

/// CU_DEVICE_ATTRIBUTE_MAX_PITCH, on every NVIDIA device.
constexpr uint64_t max_pitch = INT32_MAX;

bool is_linear(const Side& side) {
  return side.memory != nullptr && side.memory->array == nullptr;
}

/// Whether a descriptor can express the side's steps from row to row, and from slice to slice.
bool rows_fit(const Side& side, const Extent& extent) {
  return !is_linear(side) || (extent.width <= side.place.row_pitch && side.place.row_pitch <= max_pitch);
}

bool slices_fit(const Side& side, const Extent& extent) {
  return !is_linear(side) || (rows_fit(side, extent) && side.place.slice_pitch <= max_pitch &&
                              side.place.slice_pitch % side.place.row_pitch == 0 &&
                              side.place.slice_pitch / side.place.row_pitch >= extent.height);
}

/// The part of the side's box that starts at row y of slice z.
Side shifted(Side side, const Extent& extent, uint64_t y, uint64_t z) {
  if (side.memory == nullptr) {
    side.host += (z * extent.height + y) * extent.width;
  } else {
    side.place.offset += y * side.place.row_pitch + z * side.place.slice_pitch;
  }
  return side;
}

Endpoint endpoint_of(const Side& side, const Extent& extent) {
  return side.memory == nullptr ? on_host(side.host) : to_endpoint(*side.memory, side.place, extent);
}

void run(const Driver& driver, const CUDA_MEMCPY3D& copy) {
  const bool one_row = copy.Height == 1 && copy.Depth == 1;
  if (!one_row || copy.srcArray != nullptr || copy.dstArray != nullptr) {
    LOCKSTEP_CU(driver, cuMemcpy3D, &copy);
  } else if (copy.srcMemoryType == CU_MEMORYTYPE_HOST) {
    LOCKSTEP_CU(driver, cuMemcpyHtoD, copy.dstDevice, copy.srcHost, copy.WidthInBytes);
  } else if (copy.dstMemoryType == CU_MEMORYTYPE_HOST) {
    LOCKSTEP_CU(driver, cuMemcpyDtoH, copy.dstHost, copy.srcDevice, copy.WidthInBytes);
  } else {
    LOCKSTEP_CU(driver, cuMemcpyDtoD, copy.dstDevice, copy.srcDevice, copy.WidthInBytes);
  }
}

/// The largest box that starts at `offset` of the contents and holds only the next `size` bytes or fewer.
Extent leading_box(const Memory& memory, uint64_t offset, uint64_t size) {
  if (memory.array == nullptr) return {size};
  const uint64_t row = memory.shape.row_bytes();
  const uint64_t slice = row * memory.shape.rows();
  if (offset % row != 0 || size < row) return {std::min(size, row - offset % row)};
  if (offset % slice != 0 || size < slice) return {row, std::min(size, slice - offset % slice) / row};
  return {row, memory.shape.rows(), size / slice};
}

/// Calls visit(the resource's side, the host's side, extent) for at most five boxes that make up the range.
template <class Visit>
void for_each_box(const Memory& memory, uint64_t offset, ByteView host, const Visit& visit) {
  if (!fits(offset, host.size(), memory.size)) fail("a range of bytes lies outside resource {}", memory.id);
  for (uint64_t done = 0; done < host.size();) {
    const Extent extent = leading_box(memory, offset + done, host.size() - done);
    const Place place{memory.id, offset + done, memory.shape.row_bytes(),
                      memory.shape.row_bytes() * memory.shape.rows()};
    visit(Side{&memory, place}, Side{.host = host.data() + done}, extent);
    done += extent.bytes();
  }
}

CUresult fill_slice(const Driver& driver, CUdeviceptr address, const trace::Fill& fill) {
  const size_t count = fill.extent.width / fill.value_size;
  const auto fill_as = [&](auto value, auto* row, auto* rows) {
    return fill.extent.height == 1
               ? attempt(row, address, value, count)
               : attempt(rows, address, fill.to.row_pitch, value, count, fill.extent.height);
  };
  switch (fill.value_size) {
    case 1: return fill_as(static_cast<uint8_t>(fill.value), driver.cuMemsetD8, driver.cuMemsetD2D8);
    case 2: return fill_as(static_cast<uint16_t>(fill.value), driver.cuMemsetD16, driver.cuMemsetD2D16);
    default: return fill_as(fill.value, driver.cuMemsetD32, driver.cuMemsetD2D32);
  }
}

void fill_by_upload(const Driver& driver, const Memory& memory, const trace::Fill& fill) {
  Bytes pattern(fill.extent.bytes());
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = static_cast<uint8_t>(fill.value >> (i % fill.value_size * 8));
  copy_box(driver, {.host = pattern.data()}, {&memory, fill.to}, fill.extent);
}

}  // namespace

void copy_box(const Driver& driver, const Side& from, const Side& to, const Extent& extent) {
  if (extent.bytes() == 0) return;
  if (extent.depth > 1 && !(slices_fit(from, extent) && slices_fit(to, extent))) {
    for (uint64_t z = 0; z < extent.depth; ++z) {
      copy_box(driver, shifted(from, extent, 0, z), shifted(to, extent, 0, z), {extent.width, extent.height});
    }
  } else if (extent.height > 1 && !(rows_fit(from, extent) && rows_fit(to, extent))) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      copy_box(driver, shifted(from, extent, y, 0), shifted(to, extent, y, 0), {extent.width});
    }
  } else {
    run(driver, to_memcpy(endpoint_of(from, extent), endpoint_of(to, extent), extent));
  }
}

void fill_box(const Driver& driver, const Memory& memory, const trace::Fill& fill) {
  if (fill.extent.bytes() == 0) return;
  if ((fill.value_size != 1 && fill.value_size != 2 && fill.value_size != 4) ||
      fill.extent.width % fill.value_size != 0) {
    fail("rows of {} bytes cannot be filled with {}-byte values", fill.extent.width, fill.value_size);
  }
  if (memory.array != nullptr) return fill_by_upload(driver, memory, fill);
  for (uint64_t z = 0; z < fill.extent.depth; ++z) {
    const CUresult result =
        fill_slice(driver, memory.address + fill.to.offset + z * fill.to.slice_pitch, fill);
    if (result == CUDA_ERROR_NOT_SUPPORTED) return fill_by_upload(driver, memory, fill);
    check(driver, "cuMemset", result);
  }
}

void download(const Driver& driver, const Memory& memory, uint64_t offset, MutableByteView into) {
  for_each_box(memory, offset, into, [&](const Side& device, const Side& host, const Extent& extent) {
    copy_box(driver, device, host, extent);
  });
}

void upload(const Driver& driver, const Memory& memory, uint64_t offset, ByteView bytes) {
  for_each_box(memory, offset, bytes, [&](const Side& device, const Side& host, const Extent& extent) {
    copy_box(driver, host, device, extent);
  });
}

void zero(const Driver& driver, const Memory& memory) {
  if (memory.array == nullptr) return fill_box(driver, memory, {.to = {memory.id}, .extent = {memory.size}});
  // CUDA cannot fill an array.
  const Bytes zeros(std::min<uint64_t>(memory.size, 4 << 20));
  for (uint64_t offset = 0; offset < memory.size; offset += zeros.size()) {
    upload(driver, memory, offset, ByteView(zeros).first(std::min(zeros.size(), memory.size - offset)));
  }
}

}  // namespace lockstep::engine::driver
