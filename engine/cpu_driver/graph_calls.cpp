// Building graphs, and asking about them.

#include <algorithm>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

template <class Work>
Work& work_of(State& state, CUgraphNode node) {
  return required(std::get_if<Work>(&state.graphs.nodes.at(node, CUDA_ERROR_INVALID_VALUE).work));
}

void list(const std::vector<CUgraphNode>& all, CUgraphNode* nodes, size_t* count) {
  required(count) = nodes == nullptr ? all.size() : std::min(required(count), all.size());
  if (nodes != nullptr) std::copy_n(all.begin(), *count, nodes);
}

}  // namespace

void cuGraphCreate(State& state, CUgraph* graph, unsigned flags) {
  require(graph != nullptr && flags == 0);
  *graph = state.graphs.graphs.add({});
}

void cuGraphClone(State& state, CUgraph* copy, CUgraph graph) {
  required(copy) = state.graphs.clone(graph);
}

void cuGraphDestroy(State& state, CUgraph graph) {
  state.graphs.destroy(graph);
}

/// No kernel here can set a condition, so one is always false, and the body of its node never runs.
void cuGraphConditionalHandleCreate(State&, CUgraphConditionalHandle* handle, CUgraph, CUcontext,
                                    unsigned value, unsigned /*flags*/) {
  require(value == 0, CUDA_ERROR_NOT_SUPPORTED);
  required(handle) = 1;
}

void cuGraphAddNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                    const CUgraphEdgeData*, size_t count, CUgraphNodeParams* given) {
  require(handle != nullptr && (dependencies != nullptr || count == 0));
  Node node{required(given).type, {dependencies, dependencies + count}};
  if (node.type != CU_GRAPH_NODE_TYPE_GRAPH) node.work = to_work(own_driver(), *given);
  const Locked locked;
  State& state = *locked;
  CUcontext context = state.usable_context();
  if (auto* allocation = std::get_if<AllocationNode>(&node.work)) {
    given->alloc.dptr = allocation->address = state.memory.allocate(context, allocation->size);
    state.graphs.allocations[allocation->address] = false;
  } else if (const auto* free = std::get_if<FreeNode>(&node.work)) {
    require(state.graphs.allocations.contains(free->address));
  } else if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    node.child = state.graphs.clone(given->graph);
  } else if (std::holds_alternative<OpaqueNode>(node.work)) {
    require(node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL && given->conditional.size == 1,
            CUDA_ERROR_NOT_SUPPORTED);
    node.child = state.graphs.graphs.add({});
  }
  *handle = state.graphs.add_node(graph, std::move(node));
  if (given->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
    given->conditional.phGraph_out = &state.graphs.nodes.at(*handle).child;
}

// Defines a call that adds a node of one type. `fill` sets the member of `node` that goes with it.
#define ADDER(call, kind, fill, ...)                                                           \
  void call(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies, size_t count, \
            __VA_ARGS__) {                                                                     \
    require(static_cast<bool>(given));                                                         \
    CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_##kind};                                         \
    fill;                                                                                      \
    cuGraphAddNode(handle, graph, dependencies, nullptr, count, &node);                        \
  }

ADDER(cuGraphAddKernelNode, KERNEL, node.kernel = *given, const CUDA_KERNEL_NODE_PARAMS* given)
ADDER(cuGraphAddMemcpyNode, MEMCPY, node.memcpy.copyParams = *given, const CUDA_MEMCPY3D* given, CUcontext)
ADDER(cuGraphAddMemsetNode, MEMSET, node.memset = *given, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
ADDER(cuGraphAddHostNode, HOST, node.host = *given, const CUDA_HOST_NODE_PARAMS* given)
ADDER(cuGraphAddChildGraphNode, GRAPH, node.graph = given, CUgraph given)
ADDER(cuGraphAddEventRecordNode, EVENT_RECORD, node.eventRecord = given, CUevent given)
ADDER(cuGraphAddEventWaitNode, WAIT_EVENT, node.eventWait = given, CUevent given)
ADDER(cuGraphAddMemFreeNode, MEM_FREE, node.free = given, CUdeviceptr given)

void cuGraphAddEmptyNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies, size_t count) {
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_EMPTY};
  cuGraphAddNode(handle, graph, dependencies, nullptr, count, &node);
}

void cuGraphAddMemAllocNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                            CUDA_MEM_ALLOC_NODE_PARAMS* given) {
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  node.alloc = required(given);
  cuGraphAddNode(handle, graph, dependencies, nullptr, count, &node);
  given->dptr = node.alloc.dptr;
}

void cuGraphGetNodes(State& state, CUgraph graph, CUgraphNode* nodes, size_t* count) {
  list(state.graphs.graphs.at(graph, CUDA_ERROR_INVALID_VALUE), nodes, count);
}

void cuGraphNodeGetDependencies(State& state, CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                size_t* count) {
  list(state.graphs.nodes.at(node).dependencies, nodes, count);
  if (nodes != nullptr && edges != nullptr) std::fill_n(edges, *count, CUgraphEdgeData{});
}

void cuGraphNodeGetType(State& state, CUgraphNode node, CUgraphNodeType* type) {
  required(type) = state.graphs.nodes.at(node).type;
}

void cuGraphKernelNodeGetParams(State& state, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* described) {
  auto& kernel = work_of<KernelNode>(state, node);
  required(described) = kernel.described;
  described->kernelParams = (state.graphs.nodes.at(node).pointers = kernel.pointers()).data();
}

void cuGraphKernelNodeGetAttribute(State& state, CUgraphNode node, CUlaunchAttributeID id,
                                   CUlaunchAttributeValue* value) {
  required(value) = {};
  for (const CUlaunchAttribute& attribute : work_of<KernelNode>(state, node).attributes) {
    if (attribute.id == id) *value = attribute.value;
  }
}

void cuGraphChildGraphNodeGetGraph(State& state, CUgraphNode handle, CUgraph* graph) {
  const Node& node = state.graphs.nodes.at(handle);
  require(node.type == CU_GRAPH_NODE_TYPE_GRAPH);
  required(graph) = node.child;
}

void cuGraphMemAllocNodeGetParams(State& state, CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* described) {
  const auto& allocation = work_of<AllocationNode>(state, node);
  required(described) = {.bytesize = allocation.size, .dptr = allocation.address};
}

#define GETTER(call, Result, work)                                               \
  void call(State& state, CUgraphNode node, std::add_pointer_t<Result> result) { \
    required(result) = work;                                                     \
  }

GETTER(cuGraphMemcpyNodeGetParams, CUDA_MEMCPY3D, work_of<CUDA_MEMCPY3D>(state, node))
GETTER(cuGraphMemsetNodeGetParams, CUDA_MEMSET_NODE_PARAMS, work_of<CUDA_MEMSET_NODE_PARAMS>(state, node))
GETTER(cuGraphHostNodeGetParams, CUDA_HOST_NODE_PARAMS, work_of<CUDA_HOST_NODE_PARAMS>(state, node))
GETTER(cuGraphEventRecordNodeGetEvent, CUevent, work_of<EventNode>(state, node).event)
GETTER(cuGraphEventWaitNodeGetEvent, CUevent, work_of<EventNode>(state, node).event)
GETTER(cuGraphMemFreeNodeGetParams, CUdeviceptr, work_of<FreeNode>(state, node).address)

}  // namespace lockstep::engine::cpu::libcuda
