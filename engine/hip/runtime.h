#pragma once

// Opening the HIP runtime, and turning its results into exceptions.

#include <string>
#include <vector>

#include "base/owned_handle.h"
#include "engine/common/device.h"
#include "engine/hip/abi.h"

namespace lockstep::engine::hip {

struct Runtime {
#define LOCKSTEP_DECLARE(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  LOCKSTEP_HIP_FUNCTIONS(LOCKSTEP_DECLARE)
  LOCKSTEP_HIP_LINK_FUNCTIONS(LOCKSTEP_DECLARE)
#undef LOCKSTEP_DECLARE
  const char* (*hipGetErrorName)(Status) = nullptr;

  std::string path;
  int version = 0;

  int major() const {
    return version / 10'000'000;
  }
  bool has_linker() const;
};

/// Loads `library`, or the system's runtime if it is empty, without touching a device. Throws Unavailable
/// when it is not there, lacks a function, or is not ROCm 6 or 7.
Runtime open_runtime(const std::string& library);

/// Initialises the runtime and runs nothing. Throws Unavailable when it has no device.
std::vector<Device> list_devices(const Runtime& runtime);

/// What a kernel must fit.
struct Target {
  std::string id;             ///< As in "gfx90a:sramecc+:xnack-": what a compiler is told.
  uint64_t shared_bytes = 0;  ///< For one block.
};

Target target_of(const Runtime& runtime, int device);

/// As in "hipErrorInvalidValue (1)".
std::string describe(const Runtime& runtime, Status status);

/// Throws Fault if the status means that a kernel went wrong, and Unsupported for any other failure.
void check(const Runtime& runtime, const char* call, Status status);

template <class Handle>
using Owned = OwnedHandle<Handle, Status>;

Owned<Address> allocate(const Runtime& runtime, uint64_t size);

/// Device memory that is reused, and grows when it must.
class Scratch {
 public:
  explicit Scratch(const Runtime& runtime) : runtime_(runtime) {}

  /// The start of at least `size` bytes, which may hold anything.
  Address reserve(uint64_t size);

 private:
  const Runtime& runtime_;
  Owned<Address> memory_;
  uint64_t size_ = 0;
};

}  // namespace lockstep::engine::hip

/// Calls runtime.function(...) and checks the result.
#define LOCKSTEP_HIP(runtime, function, ...) \
  ::lockstep::engine::hip::check(runtime, #function, (runtime).function(__VA_ARGS__))

/// The handle from runtime.create(&handle, ...), which runtime.release gives back.
#define LOCKSTEP_HIP_OWNED(runtime, release, create, ...) \
  ::lockstep::own((runtime).release,                      \
                  [&](auto* made) { LOCKSTEP_HIP(runtime, create, made __VA_OPT__(, ) __VA_ARGS__); })
