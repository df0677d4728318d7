#pragma once

// A mock for libamdhip64 that refuses whatever the real one would, and more. It loads real code objects,
// and runs each kernel's PTX twin on the cpu engine.
//
//   HIP_MOCK_TWINS    folders, listed as in PATH, in which KERNEL.ptx is looked for
//   HIP_MOCK_TARGET   the device's architecture, gfx1201 by default
//   HIP_MOCK_TRAFFIC  a file that gets a line for each copy over the bus: up, down or pinned, and its
//   bytes HIP_MOCK_DEFECT   no-device, crash, hang, rocm5, memory, arrays, array-to-device, no-pinning,
//                         no-cooperative, no-generic, full (hipMalloc), or crash:KERNEL when that is loaded

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/engine.h"
#include "tests/engine/hip/mock/abi.h"

#define HIP_CALL extern "C" __attribute__((visibility("default"))) hipError_t

struct hipArray {
  lockstep::trace::ResourceId id;
  lockstep::trace::ArrayShape shape;
};

namespace lockstep::mock {

/// Each of the two libraries defines it.
extern const int version;

constexpr uint64_t shared_bytes_per_block = 65536;

struct Refusal {
  hipError_t error;
  std::string reason;
};

void require(bool condition, const std::string& reason, hipError_t error = hipErrorInvalidValue);
bool has_defect(std::string_view name);
std::string target();
/// The first such file in the folders of twins, or else in that of the engine's own kernels.
std::optional<std::filesystem::path> find_twin(const std::string& file);

/// Handles are pointers, and only a live one is accepted.
template <class Thing>
class Handles {
 public:
  Thing* add(Thing thing) {
    auto owned = std::make_unique<Thing>(std::move(thing));
    Thing* handle = owned.get();
    live_.emplace(handle, std::move(owned));
    return handle;
  }

  Thing& operator[](const void* handle) {
    require(live_.contains(handle), "a handle is not a live one of its kind", hipErrorInvalidHandle);
    return *live_.at(handle);
  }

  void remove(const void* handle) { live_.erase(&(*this)[handle]); }

 private:
  std::map<const void*, std::unique_ptr<Thing>> live_;
};

struct Device {
  struct Allocation {
    trace::ResourceId id;
    uint64_t size;
  };

  /// New memory holds junk, lies where the host cannot reach it, and is aligned to no more than HIP promises.
  uint64_t allocate(uint64_t size);
  void free(uint64_t address);
  /// Refuses a range that is not inside one allocation.
  trace::Place locate(const void* address, uint64_t size) const;
  /// A handle points at a descriptor, and so does a copy of that. Gives the cpu engine an object for each.
  std::vector<uint64_t> bind_descriptors();

  void count_upload(uint64_t size) const;
  void count_download(const void* to, uint64_t size) const;

  std::unique_ptr<engine::Engine> cpu;
  std::map<uint64_t, Allocation> allocations;
  std::map<const void*, Bytes> pinned;  ///< By their start.
  Handles<hipArray> arrays;
  std::map<uint64_t, trace::Object> objects;  ///< By handle.
  uint32_t last_id = 0;
  uint64_t next_address = 0x7c5a'0010'0000;
  /// A kernel's fault shows at the next synchronisation, and at every call after it.
  hipError_t pending = hipSuccess;
  hipError_t sticky = hipSuccess;
  bool busy = false;  ///< Whether anything was queued since the last synchronisation.
};

Device& device();

/// Turns a refusal into its error, and says why on standard error.
hipError_t guarded(const char* call, const std::function<void(Device&)>& body);

inline void* as_pointer(uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace lockstep::mock
