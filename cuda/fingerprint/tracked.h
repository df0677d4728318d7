#pragma once

#include <algorithm>

#include "cuda/fingerprint/page_kernels.h"
#include "cuda/transfer.h"

namespace lockstep::cuda {

/// A resource as the page kernels see it.
struct Tracked {
  /// An array's address is that of its scratch copy, if it has one.
  Memory memory;
  Owned<CUdeviceptr> scratch;
  bool in_place = false;  ///< An array that is read through `surface`, which is made when it is needed.
  Owned<CUsurfObject> surface;
  uint32_t first_slot = 0;

  uint32_t pages() const { return static_cast<uint32_t>(trace::page_count(memory.size)); }

  PageSpan span(uint32_t page) const {
    const uint64_t offset = uint64_t{page} * trace::page_size;
    const auto size = static_cast<uint32_t>(std::min(memory.size - offset, trace::page_size));
    if (!in_place) return {memory.address + offset, size};
    return {uint64_t{page} << 32 | surface.get(), size, static_cast<uint32_t>(memory.shape.row_bytes())};
  }
};

/// Whether the kernels can read the array in place. They load 16 bytes at a time, and can cross at most one
/// row's end in 64 bytes.
inline bool suits_surface_loads(const trace::ArrayShape& shape) {
  return shape.flags == trace::ArrayShape::surface && shape.height != 0 && shape.depth == 0 &&
         shape.row_bytes() % 16 == 0 && shape.row_bytes() >= 64 && shape.bytes() <= INT32_MAX;
}

/// Empty if the driver refuses, or if the handle does not fit a PageSpan.
inline Owned<CUsurfObject> make_surface(const Driver& driver, const Memory& array) {
  const CUDA_RESOURCE_DESC resource = to_descriptor(array, std::nullopt);
  CUsurfObject handle = 0;
  if (attempt(driver.cuSurfObjectCreate, &handle, &resource) != CUDA_SUCCESS) return {};
  Owned<CUsurfObject> surface(handle, driver.cuSurfObjectDestroy);
  return handle <= UINT32_MAX ? std::move(surface) : Owned<CUsurfObject>();
}

}  // namespace lockstep::cuda
