#pragma once

// Opening the HIP runtime, and turning its results into exceptions.

#include <string>
#include <utility>
#include <vector>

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

/// A handle, and the call that gives it back.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, Status (*destroy)(Handle)) : handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept : handle_(other.handle_), destroy_(std::exchange(other.destroy_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(handle_);
  }

  Handle get() const { return handle_; }

 private:
  Handle handle_{};
  Status (*destroy_)(Handle) = nullptr;
};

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
