// The hooks that hand the program substitutes for a graph's memory, and the driver its own addresses.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

GraphMemory& graph_memory() {
  return Process::get().recording().graph_memory;
}

/// A node that is left without a substitute makes its graph one that cannot be taken apart.
void substitute(Call& call, Recording& recording, CUstream stream, CUdeviceptr& address, size_t size) {
  Context* context = recording.contexts.of(call.symbol(), stream);
  if (context == nullptr || size == 0) return;
  try {
    const ContextScope scope(*context);
    address = recording.graph_memory.add({address, size});
  } catch (const Error& error) {
    if (fault_in(error)) throw;
  }
}

void add_allocation(Call& call, CUDA_MEM_ALLOC_NODE_PARAMS& node) {
  record_success(call, [&](Recording& recording) {
    const Context* context = recording.contexts.of(call.symbol());
    const auto is_here = [&](const CUmemLocation& place) {
      return context != nullptr && place.type == CU_MEM_LOCATION_TYPE_DEVICE && place.id == context->device();
    };
    bool is_local = is_here(node.poolProps.location);
    for (size_t i = 0; i < node.accessDescCount; ++i) is_local &= is_here(node.accessDescs[i].location);
    if (is_local) substitute(call, recording, nullptr, node.dptr, node.bytesize);
  });
}

void add_node(Call& call, size_t argument, CUgraphNodeParams* node) {
  if (node == nullptr || !call.is_recorded()) return;
  if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) return add_allocation(call, node->alloc);
  if (node->type != CU_GRAPH_NODE_TYPE_MEM_FREE) return;
  CUgraphNodeParams translated = *node;
  translated.free = graph_memory().original(node->free).value_or(node->free);
  call.replace_argument(argument, reinterpret_cast<uintptr_t>(&translated));
  call.forward();
}

}  // namespace

bool allocate_in_graph(Call& call, CUdeviceptr* address, size_t size, CUstream stream) {
  bool is_captured = false;
  record(call, [&](Recording& recording) {
    is_captured = recording.contexts.captures.holds(call.resolve(stream));
    if (is_captured && call.succeeds()) substitute(call, recording, stream, *address, size);
  });
  return is_captured;
}

bool free_in_graph(Call& call, CUdeviceptr address, std::optional<CUstream> stream) {
  if (!call.is_recorded()) return false;
  const Driver& driver = Process::get().driver();
  const bool is_captured = stream && is_being_captured(driver, call.resolve(*stream));
  const std::optional<CUdeviceptr> original = graph_memory().original(address);
  if (!original) return is_captured;
  call.replace_argument(0, *original);
  // If the recorder did not allocate it, the driver did, or has the right error.
  if (is_captured || !graph_memory().release(*original)) return true;
  record(call, [&](Recording& recording) {
    if (const std::optional<Memory> memory = recording.resources.find(address)) {
      recording.goldens.sweep_before_use(call.symbol(), {memory->id});
      recording.resources.remove(memory->id);
    }
  });
  call.answer(CUDA_SUCCESS);
  return true;
}

void cuGraphAddMemAllocNode(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                            CUDA_MEM_ALLOC_NODE_PARAMS* node) {
  if (node != nullptr) add_allocation(call, *node);
}

void cuGraphAddMemFreeNode(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                           CUdeviceptr address) {
  if (call.is_recorded()) call.replace_argument(4, graph_memory().original(address).value_or(address));
}

void cuGraphAddNode_v1(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                       CUgraphNodeParams* node) {
  add_node(call, 4, node);
}

void cuGraphAddNode(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*, size_t,
                    CUgraphNodeParams* node) {
  add_node(call, 5, node);
}

void cuGraphMemAllocNodeGetParams(Call& call, CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS* node) {
  if (call.is_recorded() && call.succeeds())
    node->dptr = graph_memory().substitute_for({node->dptr, node->bytesize}).value_or(node->dptr);
}

void cuGraphMemFreeNodeGetParams(Call& call, CUgraphNode, CUdeviceptr* address) {
  if (call.is_recorded() && call.succeeds()) *address = graph_memory().latest(*address);
}

}  // namespace lockstep::capture::hooks
