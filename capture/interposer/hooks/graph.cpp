// The hooks of stream capture, executable graphs and host functions. Most calls that build a graph need
// none: it is read when it is instantiated.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

void before_release(Call& call, CUgraphExec handle) {
  record(call, [&](Recording& recording) { recording.graphs.before_release(handle); });
}

void change_node(Call& call, CUgraphExec handle, CUgraphNode node,
                 const std::function<void(const Driver&, GraphNode&)>& change) {
  record_success(call, [&](Recording& recording) {
    recording.graphs.update(call, handle, [&](Graph& graph) {
      GraphNode* found = graph.find(node);
      if (found == nullptr) fail("a node is updated that it did not have");
      change(recording.driver, *found);
    });
  });
}

}  // namespace

void begin_capture(Call& call) {
  record_success(call, [&](Recording& recording) { recording.contexts.captures.begin(); });
}

/// Takes no lock: another thread may hold it while it waits for this very function.
void queue_host_function(const Call& call) {
  if (call.is_recorded()) Process::get().recording().steps.expect_host_functions();
}

void instantiate(Call& call, const CUgraphExec* handle, CUgraph graph, uint64_t flags) {
  record(call, [&](Recording& recording) {
    recording.graphs.before_instantiation(graph);
    if (call.succeeds()) recording.graphs.add(call, *handle, graph, flags);
  });
}

void update_graph(Call& call, CUgraphExec handle, CUgraph newer) {
  before_release(call, handle);
  record_success(call, [&](Recording& recording) {
    recording.graphs.update(call, handle,
                            [&](Graph& graph) { graph.update(Graph::read(recording.driver, newer)); });
  });
}

void cuStreamEndCapture(Call& call, CUstream stream, CUgraph*) {
  record(call, [&](Recording& recording) {
    // A capture that went wrong ends too, with an error.
    StreamCaptures& captures = recording.contexts.captures;
    const bool was_held = captures.holds(call.resolve(stream));
    if (call.succeeds() || (was_held && !captures.holds(call.resolve(stream)))) captures.end();
  });
}

void cuGraphInstantiateWithParams(Call& call, CUgraphExec* handle, CUgraph graph,
                                  CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  if (parameters != nullptr) instantiate(call, handle, graph, parameters->flags);
}

void cuGraphLaunch(Call& call, CUgraphExec handle, CUstream stream) {
  record(call, [&](Recording& recording) { recording.graphs.launch(call, handle, call.resolve(stream)); });
}

void cuGraphRetainUserObject(Call& call, CUgraph, CUuserObject, unsigned, unsigned) {
  record_success(call, [](Recording& recording) { recording.graphs.expect_user_objects(); });
}

void cuGraphExecDestroy(Call& call, CUgraphExec handle) {
  record(call, [&](Recording& recording) { recording.graphs.destroy(call, handle); });
}

void cuGraphNodeSetEnabled(Call& call, CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  change_node(call, handle, node, [&](const Driver&, GraphNode& found) { found.enabled = enabled != 0; });
}

void cuGraphExecChildGraphNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node, CUgraph child) {
  before_release(call, handle);
  change_node(call, handle, node,
              [&](const Driver& driver, GraphNode& found) { found.set(Graph::read(driver, child)); });
}

// `work` is evaluated only once the driver has accepted the call.
#define SETTER(name, work, ...)                                                                     \
  void name(Call& call, CUgraphExec handle, CUgraphNode node, __VA_ARGS__) {                        \
    change_node(call, handle, node,                                                                 \
                [&]([[maybe_unused]] const Driver& driver, GraphNode& found) { found.set(work); }); \
  }

SETTER(cuGraphExecNodeSetParams, to_work(driver, *given), CUgraphNodeParams* given)
SETTER(cuGraphExecKernelNodeSetParams, to_work(driver, *given), const CUDA_KERNEL_NODE_PARAMS* given)
SETTER(cuGraphExecKernelNodeSetParams_v1, to_work(driver, *given), const CUDA_KERNEL_NODE_PARAMS_v1* given)
SETTER(cuGraphExecMemcpyNodeSetParams, *given, const CUDA_MEMCPY3D* given, CUcontext)
SETTER(cuGraphExecMemsetNodeSetParams, *given, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
SETTER(cuGraphExecHostNodeSetParams, *given, const CUDA_HOST_NODE_PARAMS* given)
SETTER(cuGraphExecEventRecordNodeSetEvent, (EventNode{given, false}), CUevent given)
SETTER(cuGraphExecEventWaitNodeSetEvent, (EventNode{given, true}), CUevent given)

}  // namespace lockstep::capture::hooks
