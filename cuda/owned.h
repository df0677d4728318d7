#pragma once

#include <utility>

#include "base/bytes.h"
#include "cuda/loader.h"

namespace lockstep::cuda {

/// A driver's handle, given back on destruction. Errors are ignored then: after a fault every call fails.
template <class Handle>
class Owned {
 public:
  using Release = CUresult (*)(Handle);

  Owned() = default;
  /// `release` is a member of a Driver that outlives this object. If it is null by then, nothing is called.
  Owned(Handle handle, const Release& release) : handle_(handle), release_(&release) {}
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned&& other) noexcept {
    Owned(std::move(other)).swap(*this);
    return *this;
  }
  ~Owned() {
    if (release_ != nullptr) attempt(*release_, handle_);
  }

  Handle get() const { return handle_; }

 private:
  void swap(Owned& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(release_, other.release_);
  }

  Handle handle_{};
  const Release* release_ = nullptr;
};

Owned<CUdeviceptr> allocate(const Driver& driver, uint64_t size);

/// Loads PTX, a cubin or a fatbin. One that the device cannot load throws Unsupported, with the JIT's log.
Owned<CUmodule> load_module(const Driver& driver, ByteView image);

/// A kernel that the module's code defines. Throws Unsupported if the driver has left it out or refuses it.
CUfunction find_kernel(const Driver& driver, CUmodule module, const std::string& name);

}  // namespace lockstep::cuda
