#pragma once

#include <map>

#include "engine/common/page_history.h"
#include "engine/hip/page_kernels.h"
#include "engine/hip/resource.h"

namespace lockstep::engine::hip {

using Resources = std::map<trace::ResourceId, Resource>;

/// Hashes the pages of resources on the device. An array is first copied to linear memory there, and turned
/// into its recorded format. No image instruction of ours is involved: those are under test.
class DeviceHasher {
 public:
  /// Throws Unsupported if the kernels cannot be compiled or loaded.
  DeviceHasher(const Runtime& runtime, Target target);

  /// The hash of each page of the runs, in order. No array may hold stray floats.
  std::vector<Hash> hash(const Resources& resources, std::span<const PageRun> runs);
  /// Of a widened array: the number of texels that Array::round_strays() would find.
  uint64_t count_strays(trace::ResourceId id, const Array& array) { return copy(id, array).strays; }
  /// Frees the copy of an array.
  void forget(trace::ResourceId id) { copies_.erase(id); }

  PageKernels& kernels() { return kernels_; }

 private:
  struct LinearCopy {
    Address texels;
    uint64_t strays;
  };

  LinearCopy copy(trace::ResourceId id, const Array& array);

  const Runtime& runtime_;
  PageKernels kernels_;
  std::map<trace::ResourceId, Scratch> copies_;
  Scratch floats_{runtime_};  ///< The backing of one widened array at a time.
};

}  // namespace lockstep::engine::hip
