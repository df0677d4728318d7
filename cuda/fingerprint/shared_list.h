#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "cuda/owned.h"

namespace lockstep::cuda {

/// A list that the host and the kernels both reach: in pinned memory where the driver maps it, else in
/// two copies.
template <class T>
class SharedList {
 public:
  explicit SharedList(const Driver& driver) : driver_(driver) {}

  /// Growing leaves the list zeroed.
  void reserve(size_t count) {
    if (count <= capacity_) return;
    const size_t capacity = std::bit_ceil(std::max<size_t>(count, 1024));
    capacity_ = 0;
    host_ = LOCKSTEP_CU_OWNED(driver_, cuMemFreeHost, cuMemHostAlloc, capacity * sizeof(T),
                              CU_MEMHOSTALLOC_DEVICEMAP);
    std::memset(host_.get(), 0, capacity * sizeof(T));
    if (attempt(driver_.cuMemHostGetDevicePointer, &address_, host_.get(), 0) != CUDA_SUCCESS) {
      mirror_ = allocate(driver_, capacity * sizeof(T));
      address_ = mirror_.get();
    }
    capacity_ = capacity;
  }

  size_t capacity() const { return capacity_; }
  T* data() const { return static_cast<T*>(host_.get()); }
  CUdeviceptr address() const { return address_; }

  void to_device(size_t count, CUstream stream) const {
    if (mirror_.get() != 0)
      LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, address_, data(), count * sizeof(T), stream);
  }

  void to_host(size_t count, CUstream stream) const {
    if (mirror_.get() != 0)
      LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, data(), address_, count * sizeof(T), stream);
  }

 private:
  const Driver& driver_;
  Owned<void*> host_;
  Owned<CUdeviceptr> mirror_;
  CUdeviceptr address_ = 0;
  size_t capacity_ = 0;
};

}  // namespace lockstep::cuda
