#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cuda/graph.h"

namespace lockstep::capture {

/// Memory that stands in for what a graph's allocation nodes would allocate.
///
/// Theirs exists only while the driver runs the graph, which it does not do under the recorder. So the
/// program is handed a plain allocation instead, which lasts as long as the context. The driver's own nodes
/// keep the driver's addresses. The program holds stand-ins after the recording has ended too, hence the own
/// lock.
class GraphMemory {
 public:
  explicit GraphMemory(const cuda::Driver& driver) : driver_(driver) {}

  /// Makes the stand-in of a new node in the current context, unless it has one. Returns its address.
  cuda::CUdeviceptr add(const cuda::AllocationNode& node);
  void forget(cuda::CUcontext context);

  std::optional<cuda::CUdeviceptr> stand_in(const cuda::AllocationNode& node) const;
  /// The driver's address for a stand-in; nothing for any other address.
  std::optional<cuda::CUdeviceptr> original(cuda::CUdeviceptr address) const;
  /// The stand-in that the program was last given for the driver's `address`, or else `address`.
  cuda::CUdeviceptr latest(cuda::CUdeviceptr address) const;

  // Between an allocation node's launch and the free. These take the driver's addresses, and give stand-ins.
  cuda::CUdeviceptr allocate(const cuda::AllocationNode& node);
  bool is_allocated(cuda::CUdeviceptr address) const;
  std::optional<cuda::CUdeviceptr> release(cuda::CUdeviceptr address);

 private:
  struct StandIn {
    cuda::CUcontext context;
    cuda::CUdeviceptr original;
  };

  const cuda::Driver& driver_;
  mutable std::mutex mutex_;
  std::map<cuda::CUdeviceptr, StandIn> stand_ins_;
  /// The driver gives one address to nodes whose memory is never live together, so they can share this too.
  std::map<std::pair<cuda::CUdeviceptr, uint64_t>, cuda::CUdeviceptr> by_node_;
  std::map<cuda::CUdeviceptr, cuda::CUdeviceptr> latest_;
  std::map<cuda::CUdeviceptr, cuda::CUdeviceptr> allocated_;
};

}  // namespace lockstep::capture
