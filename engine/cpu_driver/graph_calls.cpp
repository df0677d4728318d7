// Building graphs, and asking about them.

#include <algorithm>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

template <class Work>
Work& work_of(State& state, CUgraphNode node) {
  return required(std::get_if<Work>(&state.graphs.nodes.at(node, CUDA_ERROR_INVALID_VALUE).work));
}

template <class Work>
CUresult get_work(CUgraphNode node, Work* work) {
  return in_driver([&](State& state) { required(work) = work_of<Work>(state, node); });
}

CUresult get_event(CUgraphNode node, CUevent* event) {
  return in_driver([&](State& state) { required(event) = work_of<EventNode>(state, node).event; });
}

void list(const std::vector<CUgraphNode>& all, CUgraphNode* nodes, size_t* count) {
  required(count) = nodes == nullptr ? all.size() : std::min(required(count), all.size());
  if (nodes != nullptr) std::copy_n(all.begin(), *count, nodes);
}

}  // namespace

LOCKSTEP_EXPORT cuGraphCreate(CUgraph* graph, unsigned flags) {
  return in_driver([&](State& state) {
    require(graph != nullptr && flags == 0);
    *graph = state.graphs.graphs.add({});
  });
}

LOCKSTEP_EXPORT cuGraphClone(CUgraph* copy, CUgraph graph) {
  return in_driver([&](State& state) { required(copy) = state.graphs.clone(graph); });
}

LOCKSTEP_EXPORT cuGraphDestroy(CUgraph graph) {
  return in_driver([&](State& state) { state.graphs.destroy(graph); });
}

/// No kernel here can set a condition, so one is always false, and the body of its node never runs.
LOCKSTEP_EXPORT cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph, CUcontext,
                                               unsigned value, unsigned /*flags*/) {
  return in_driver([&](State&) {
    require(value == 0, CUDA_ERROR_NOT_SUPPORTED);
    required(handle) = 1;
  });
}

LOCKSTEP_EXPORT cuGraphAddNode_v2(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                                  const CUgraphEdgeData*, size_t count, CUgraphNodeParams* given) {
  return guarded([&] {
    require(handle != nullptr && (dependencies != nullptr || count == 0));
    Node node{required(given).type, {dependencies, dependencies + count}};
    if (node.type != CU_GRAPH_NODE_TYPE_GRAPH) node.work = to_work(own_driver(), *given);
    require_success(in_context([&](State& state, CUcontext context) {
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
    }));
  });
}

// Defines a call that adds a node of one type. `fill` sets the member of `node` that goes with it.
#define LOCKSTEP_EXPORT_ADDER(call, kind, is_valid, fill, ...)                              \
  LOCKSTEP_EXPORT call(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies, \
                       size_t count __VA_OPT__(, ) __VA_ARGS__) {                           \
    if (!(is_valid)) return CUDA_ERROR_INVALID_VALUE;                                       \
    CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_##kind};                                      \
    fill;                                                                                   \
    return cuGraphAddNode_v2(handle, graph, dependencies, nullptr, count, &node);           \
  }

LOCKSTEP_EXPORT_ADDER(cuGraphAddEmptyNode, EMPTY, true, (void)node)
LOCKSTEP_EXPORT_ADDER(cuGraphAddKernelNode_v2, KERNEL, given, node.kernel = *given,
                      const CUDA_KERNEL_NODE_PARAMS* given)
LOCKSTEP_EXPORT_ADDER(cuGraphAddMemcpyNode, MEMCPY, given, node.memcpy.copyParams = *given,
                      const CUDA_MEMCPY3D* given, CUcontext)
LOCKSTEP_EXPORT_ADDER(cuGraphAddMemsetNode, MEMSET, given, node.memset = *given,
                      const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
LOCKSTEP_EXPORT_ADDER(cuGraphAddHostNode, HOST, given, node.host = *given, const CUDA_HOST_NODE_PARAMS* given)
LOCKSTEP_EXPORT_ADDER(cuGraphAddChildGraphNode, GRAPH, given, node.graph = given, CUgraph given)
LOCKSTEP_EXPORT_ADDER(cuGraphAddEventRecordNode, EVENT_RECORD, given, node.eventRecord = given, CUevent given)
LOCKSTEP_EXPORT_ADDER(cuGraphAddEventWaitNode, WAIT_EVENT, given, node.eventWait = given, CUevent given)
LOCKSTEP_EXPORT_ADDER(cuGraphAddMemFreeNode, MEM_FREE, given, node.free = given, CUdeviceptr given)

LOCKSTEP_EXPORT cuGraphAddMemAllocNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* dependencies,
                                       size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* given) {
  if (given == nullptr) return CUDA_ERROR_INVALID_VALUE;
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  node.alloc = *given;
  const CUresult result = cuGraphAddNode_v2(handle, graph, dependencies, nullptr, count, &node);
  given->dptr = node.alloc.dptr;
  return result;
}

LOCKSTEP_EXPORT cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return in_driver(
      [&](State& state) { list(state.graphs.graphs.at(graph, CUDA_ERROR_INVALID_VALUE), nodes, count); });
}

LOCKSTEP_EXPORT cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                              size_t* count) {
  return in_driver([&](State& state) {
    list(state.graphs.nodes.at(node).dependencies, nodes, count);
    if (nodes != nullptr && edges != nullptr) std::fill_n(edges, *count, CUgraphEdgeData{});
  });
}

LOCKSTEP_EXPORT cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return in_driver([&](State& state) { required(type) = state.graphs.nodes.at(node).type; });
}

LOCKSTEP_EXPORT cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* described) {
  return in_driver([&](State& state) {
    auto& kernel = work_of<KernelNode>(state, node);
    required(described) = kernel.described;
    described->kernelParams = (state.graphs.nodes.at(node).pointers = kernel.pointers()).data();
  });
}

LOCKSTEP_EXPORT cuGraphKernelNodeGetAttribute(CUgraphNode node, CUlaunchAttributeID id,
                                              CUlaunchAttributeValue* value) {
  return in_driver([&](State& state) {
    required(value) = {};
    for (const CUlaunchAttribute& attribute : work_of<KernelNode>(state, node).attributes) {
      if (attribute.id == id) *value = attribute.value;
    }
  });
}

LOCKSTEP_EXPORT cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph* graph) {
  return in_driver([&](State& state) {
    const Node& node = state.graphs.nodes.at(handle);
    require(node.type == CU_GRAPH_NODE_TYPE_GRAPH);
    required(graph) = node.child;
  });
}

LOCKSTEP_EXPORT cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* described) {
  return in_driver([&](State& state) {
    const auto& allocation = work_of<AllocationNode>(state, node);
    required(described) = {.bytesize = allocation.size, .dptr = allocation.address};
  });
}

LOCKSTEP_EXPORT cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return in_driver([&](State& state) { required(address) = work_of<FreeNode>(state, node).address; });
}

// clang-format off
LOCKSTEP_EXPORT cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* box) { return get_work(node, box); }
LOCKSTEP_EXPORT cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) { return get_work(node, fill); }
LOCKSTEP_EXPORT cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* host) { return get_work(node, host); }
LOCKSTEP_EXPORT cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) { return get_event(node, event); }
LOCKSTEP_EXPORT cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) { return get_event(node, event); }
// clang-format on

}  // namespace lockstep::engine::cpu::libcuda
