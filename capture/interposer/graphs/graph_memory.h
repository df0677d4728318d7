#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cuda/graph.h"

namespace lockstep::capture {

/// Substitutes for the memory that a graph's allocation nodes would allocate.
///
/// That memory exists only while the driver runs the graph, and under the recorder the nodes run one by one
/// instead. So the program is handed a plain allocation, which lasts as long as the context, while the
/// driver's nodes keep the driver's addresses. This has its own lock, because the program goes on using
/// substitutes after the recording has ended.
class GraphMemory {
 public:
  explicit GraphMemory(const cuda::Driver& driver) : driver_(driver) {}

  /// Makes the substitute of a new node in the current context, unless it has one. Returns its address.
  cuda::CUdeviceptr add(const cuda::AllocationNode& node);
  void forget(cuda::CUcontext context);

  std::optional<cuda::CUdeviceptr> substitute_for(const cuda::AllocationNode& node) const;
  /// The driver's address for a substitute; nothing for any other address.
  std::optional<cuda::CUdeviceptr> original(cuda::CUdeviceptr address) const;
  /// The substitute that the program was last given for the driver's `address`, or else `address`.
  cuda::CUdeviceptr latest(cuda::CUdeviceptr address) const;

  // For the time from a node's launch to the free. These take the driver's addresses and return substitutes.
  cuda::CUdeviceptr allocate(const cuda::AllocationNode& node);
  bool is_allocated(cuda::CUdeviceptr address) const;
  std::optional<cuda::CUdeviceptr> release(cuda::CUdeviceptr address);

 private:
  struct Substitute {
    cuda::CUcontext context;
    cuda::CUdeviceptr original;
  };

  const cuda::Driver& driver_;
  mutable std::mutex mutex_;
  std::map<cuda::CUdeviceptr, Substitute> substitutes_;
  /// The driver gives one address to nodes whose memory is never live together, so they can share this too.
  std::map<std::pair<cuda::CUdeviceptr, uint64_t>, cuda::CUdeviceptr> by_node_;
  std::map<cuda::CUdeviceptr, cuda::CUdeviceptr> latest_;
  std::map<cuda::CUdeviceptr, cuda::CUdeviceptr> allocated_;
};

}  // namespace lockstep::capture
