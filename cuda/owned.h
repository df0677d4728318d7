#pragma once

#include "base/bytes.h"
#include "base/owned_handle.h"
#include "cuda/loader.h"

namespace lockstep::cuda {

template <class Handle>
using Owned = OwnedHandle<Handle, CUresult>;

/// The handle from driver.create(&handle, ...), which driver.release gives back.
#define LOCKSTEP_CU_OWNED(driver, release, create, ...) \
  ::lockstep::own((driver).release, [&](auto* made) { LOCKSTEP_CU(driver, create, made, __VA_ARGS__); })

Owned<CUdeviceptr> allocate(const Driver& driver, uint64_t size);

/// Loads PTX, a cubin or a fatbin. One that the device cannot load throws Unsupported, with the JIT's log.
Owned<CUmodule> load_module(const Driver& driver, ByteView image);

/// A kernel that the module's code defines. Throws Unsupported if the driver has left it out or refuses it.
CUfunction find_kernel(const Driver& driver, CUmodule module, const std::string& name);

}  // namespace lockstep::cuda
