// Executable graphs: making, updating and launching them. A launch makes a call for each node.

#include <utility>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

CUresult in_node(CUgraphExec handle, CUgraphNode node, const std::function<void(GraphNode&)>& body) {
  return in_driver(
      [&](State& state) { body(required(state.graphs.executables.at(handle).graph.find(node))); });
}

/// `make()` gives the node's new work.
template <class Make>
CUresult set_node(CUgraphExec handle, CUgraphNode node, const Make& make) {
  return guarded([&] {
    NodeWork work = make();
    require_success(in_node(handle, node, [&](GraphNode& found) { found.set(std::move(work)); }));
  });
}

void run_memory_nodes(Graphs& graphs, Executable& executable) {
  std::map<CUdeviceptr, bool> allocated = graphs.allocations;
  const bool frees = (executable.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  for (const GraphNode* node : executable.graph.schedule()) {
    if (const auto* allocation = std::get_if<AllocationNode>(&node->work))
      require(!std::exchange(allocated[allocation->address], true) || frees);
    if (const auto* free = std::get_if<FreeNode>(&node->work))
      require(std::exchange(allocated[free->address], false));
  }
  graphs.allocations = std::move(allocated);
}

}  // namespace

LOCKSTEP_EXPORT cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return guarded([&] {
    require(handle != nullptr);
    Executable executable{Graph::read(own_driver(), graph), flags};
    require_success(
        in_driver([&](State& state) { *handle = state.graphs.executables.add(std::move(executable)); }));
  });
}

LOCKSTEP_EXPORT cuGraphExecDestroy(CUgraphExec handle) {
  return in_driver([&](State& state) { state.graphs.executables.remove(handle); });
}

LOCKSTEP_EXPORT cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  return guarded([&] {
    Graph graph;
    require_success(in_stream(stream, [&](State& state, CUcontext) {
      require(!state.graphs.captured_streams.contains(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      run_memory_nodes(state.graphs, state.graphs.executables.at(handle));
      graph = state.graphs.executables.at(handle).graph;
    }));
    for (GraphNode* node : graph.schedule()) require_success(issue(own_driver(), node->work, stream));
  });
}
LOCKSTEP_EXPORT_TWIN(cuGraphLaunch, ptsz);

LOCKSTEP_EXPORT cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  return guarded([&] {
    required(info) = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
    Graph newer = Graph::read(own_driver(), graph);
    require_success(in_driver([&](State& state) {
      Executable& executable = state.graphs.executables.at(handle);
      try {
        executable.graph.update(std::move(newer));
      } catch (const Error& error) {
        info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        throw Refusal(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, error.what());
      }
    }));
  });
}

LOCKSTEP_EXPORT cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  return in_node(handle, node, [&](GraphNode& found) {
    require(std::holds_alternative<KernelNode>(found.work) ||
            std::holds_alternative<CUDA_MEMCPY3D>(found.work) ||
            std::holds_alternative<CUDA_MEMSET_NODE_PARAMS>(found.work));
    found.enabled = enabled != 0;
  });
}

#define LOCKSTEP_EXPORT_SETTER(call, work, ...)                             \
  LOCKSTEP_EXPORT call(CUgraphExec handle, CUgraphNode node, __VA_ARGS__) { \
    return set_node(handle, node, [&]() -> NodeWork { return work; });      \
  }

LOCKSTEP_EXPORT_SETTER(cuGraphExecNodeSetParams, to_work(own_driver(), required(given)),
                       CUgraphNodeParams* given)
LOCKSTEP_EXPORT_SETTER(cuGraphExecKernelNodeSetParams_v2, to_work(own_driver(), required(given)),
                       const CUDA_KERNEL_NODE_PARAMS* given)
LOCKSTEP_EXPORT_SETTER(cuGraphExecMemcpyNodeSetParams, required(given), const CUDA_MEMCPY3D* given, CUcontext)
LOCKSTEP_EXPORT_SETTER(cuGraphExecMemsetNodeSetParams, required(given), const CUDA_MEMSET_NODE_PARAMS* given,
                       CUcontext)
LOCKSTEP_EXPORT_SETTER(cuGraphExecHostNodeSetParams, required(given), const CUDA_HOST_NODE_PARAMS* given)
LOCKSTEP_EXPORT_SETTER(cuGraphExecChildGraphNodeSetParams, Graph::read(own_driver(), given), CUgraph given)
LOCKSTEP_EXPORT_SETTER(cuGraphExecEventRecordNodeSetEvent, (EventNode{given, false}), CUevent given)
LOCKSTEP_EXPORT_SETTER(cuGraphExecEventWaitNodeSetEvent, (EventNode{given, true}), CUevent given)

}  // namespace lockstep::engine::cpu::libcuda
