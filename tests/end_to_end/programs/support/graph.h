#pragma once

// For test programs that make graphs.

#include "tests/end_to_end/programs/support/program.h"

/// The parameters of a node that runs add().
class AddNode {
 public:
  AddNode(CUdeviceptr to, CUdeviceptr from, unsigned count, uint32_t amount)
      : to_(to), from_(from), amount_(amount), node_{add_kernel(), 1, 1, 1, count, 1, 1, 0, pointers_} {}
  AddNode(const AddNode&) = delete;

  const CUDA_KERNEL_NODE_PARAMS* get() const { return &node_; }

 private:
  CUdeviceptr to_;
  CUdeviceptr from_;
  uint32_t amount_;
  void* pointers_[3] = {&to_, &from_, &amount_};
  CUDA_KERNEL_NODE_PARAMS node_;
};

inline CUcontext current_context() {
  CUcontext context = nullptr;
  CU(cuCtxGetCurrent, &context);
  return context;
}

inline CUevent create_event() {
  CUevent event = nullptr;
  CU(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return event;
}

inline CUgraph create_graph() {
  CUgraph graph = nullptr;
  CU(cuGraphCreate, &graph, 0);
  return graph;
}

/// Adds a node with `adder`, a member of `cu`.
template <class Adder, class... Arguments>
CUgraphNode append(Adder* adder, CUgraph graph, std::vector<CUgraphNode> after, Arguments... arguments) {
  CUgraphNode node = nullptr;
  check("adding a node", __LINE__, adder(&node, graph, after.data(), after.size(), arguments...));
  return node;
}

inline CUgraphNode append(CUgraph graph, std::vector<CUgraphNode> after, CUgraphNodeParams& parameters) {
  CUgraphNode node = nullptr;
  CU(cuGraphAddNode, &node, graph, after.data(), nullptr, after.size(), &parameters);
  return node;
}

/// Between device memory and the host's, whichever each end is.
inline CUDA_MEMCPY3D copy_of(CUdeviceptr to, CUdeviceptr from, size_t words) {
  return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = from,
          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
          .dstDevice = to,
          .WidthInBytes = words * 4,
          .Height = 1,
          .Depth = 1};
}

template <class Work>
CUgraph capture(CUstream stream, const Work& work) {
  CUgraph graph = nullptr;
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  work();
  CU(cuStreamEndCapture, stream, &graph);
  return graph;
}

inline CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec executable = nullptr;
  CU(cuGraphInstantiateWithFlags, &executable, graph, flags);
  return executable;
}

inline void launch_and_wait(CUgraphExec executable, CUstream stream) {
  CU(cuGraphLaunch, executable, stream);
  CU(cuStreamSynchronize, stream);
}
