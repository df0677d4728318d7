#pragma once

// The host's side of page_kernels.hip.

#include <map>

#include "engine/common/page_history.h"
#include "engine/hip/modules.h"
#include "engine/hip/resource.h"

namespace lockstep::engine::hip {

using Resources = std::map<trace::ResourceId, Resource>;

/// Bytes of linear memory, at any alignment, whose first starts a page.
struct DeviceRun {
  Address start = 0;
  uint64_t size = 0;        ///< Not 0.
  uint64_t first_page = 0;  ///< How many pages the runs before it have. DeviceHasher::hash() sets it.
};

/// Hashes the pages of resources on the device. An array is first copied to linear memory there, and turned
/// into its recorded format. No image instruction of ours is involved: those are under test.
class DeviceHasher {
 public:
  /// Throws Unsupported if the kernels cannot be compiled or loaded.
  DeviceHasher(const Runtime& runtime, const Target& target);

  /// The hash of each page of the runs, in order. No array may hold stray floats.
  std::vector<Hash> hash(const Resources& resources, std::span<const PageRun> runs);
  /// The same for linear memory. Only the runs and the hashes cross the bus.
  std::vector<Hash> hash(std::vector<DeviceRun> runs);
  /// As narrow() of backing.h, for `count` texels on the device. Returns how many are stray.
  uint64_t narrow(Address floats, Address texels, uint64_t count);
  /// Of a widened array: the number of texels that Array::round_strays() would find.
  uint64_t count_strays(trace::ResourceId id, const Array& array) { return copy(id, array).strays; }
  /// Frees the copy of an array.
  void forget(trace::ResourceId id) { copies_.erase(id); }

 private:
  struct LinearCopy {
    Address texels;
    uint64_t strays;
  };

  LinearCopy copy(trace::ResourceId id, const Array& array);
  template <class... Parameters>
  void launch(const char* name, uint64_t blocks, const Parameters&... parameters);

  const Runtime& runtime_;
  Modules modules_;
  NativeModule listing_;
  Scratch runs_{runtime_};
  Scratch results_{runtime_};
  std::map<trace::ResourceId, Scratch> copies_;
  Scratch floats_{runtime_};  ///< The backing of one widened array at a time.
};

}  // namespace lockstep::engine::hip
