// Executable graphs: making, updating and launching them. A launch makes a call for each node.

#include <utility>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

GraphNode& node_of(State& state, CUgraphExec handle, CUgraphNode node) {
  return required(state.graphs.executables.at(handle).graph.find(node));
}

/// Runs the memory nodes, and returns a copy of the graph, whose other nodes must run outside the lock.
Graph begin_launch(State& state, CUgraphExec handle, CUstream stream) {
  state.usable_context(stream);
  Graphs& graphs = state.graphs;
  require(!graphs.captured_streams.contains(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Executable& executable = graphs.executables.at(handle);
  std::map<CUdeviceptr, bool> allocated = graphs.allocations;
  const bool frees = (executable.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  for (const GraphNode* node : executable.graph.schedule()) {
    if (const auto* allocation = std::get_if<AllocationNode>(&node->work))
      require(!std::exchange(allocated[allocation->address], true) || frees);
    if (const auto* free = std::get_if<FreeNode>(&node->work))
      require(std::exchange(allocated[free->address], false));
  }
  graphs.allocations = std::move(allocated);
  return executable.graph;
}

}  // namespace

void cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  require(handle != nullptr);
  Executable executable{Graph::read(own_driver(), graph), flags};
  *handle = Locked()->graphs.executables.add(std::move(executable));
}

void cuGraphExecDestroy(State& state, CUgraphExec handle) {
  state.graphs.executables.remove(handle);
}

void cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  Graph graph = begin_launch(*Locked(), handle, stream);
  for (GraphNode* node : graph.schedule()) require_success(issue(own_driver(), node->work, stream));
}

void cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  required(info) = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
  Graph newer = Graph::read(own_driver(), graph);
  const Locked state;
  Executable& executable = state->graphs.executables.at(handle);
  try {
    executable.graph.update(std::move(newer));
  } catch (const Error& error) {
    info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    throw Refusal(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, error.what());
  }
}

void cuGraphNodeSetEnabled(State& state, CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  GraphNode& found = node_of(state, handle, node);
  require(std::holds_alternative<KernelNode>(found.work) ||
          std::holds_alternative<CUDA_MEMCPY3D>(found.work) ||
          std::holds_alternative<CUDA_MEMSET_NODE_PARAMS>(found.work));
  found.enabled = enabled != 0;
}

// Describing the work may call this driver, so it comes before the lock.
#define SETTER(call, work, ...)                                  \
  void call(CUgraphExec handle, CUgraphNode node, __VA_ARGS__) { \
    NodeWork newer = work;                                       \
    node_of(*Locked(), handle, node).set(std::move(newer));      \
  }

SETTER(cuGraphExecNodeSetParams, to_work(own_driver(), required(given)), CUgraphNodeParams* given)
SETTER(cuGraphExecKernelNodeSetParams, to_work(own_driver(), required(given)),
       const CUDA_KERNEL_NODE_PARAMS* given)
SETTER(cuGraphExecMemcpyNodeSetParams, required(given), const CUDA_MEMCPY3D* given, CUcontext)
SETTER(cuGraphExecMemsetNodeSetParams, required(given), const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
SETTER(cuGraphExecHostNodeSetParams, required(given), const CUDA_HOST_NODE_PARAMS* given)
SETTER(cuGraphExecChildGraphNodeSetParams, Graph::read(own_driver(), given), CUgraph given)
SETTER(cuGraphExecEventRecordNodeSetEvent, (EventNode{given, false}), CUevent given)
SETTER(cuGraphExecEventWaitNodeSetEvent, (EventNode{given, true}), CUevent given)

}  // namespace lockstep::engine::cpu::libcuda
