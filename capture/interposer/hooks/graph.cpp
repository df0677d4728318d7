// The hooks of stream capture, executable graphs and host functions. Most calls that build a graph need
// none: it is read when it is instantiated.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

void begin_capture(Call& call) {
  record_success(call, [&](Recording& recording) { recording.contexts.captures.begin(); });
}

void instantiate(Call& call, const CUgraphExec* handle, CUgraph graph, uint64_t flags) {
  record(call, [&](Recording& recording) {
    recording.graphs.before_instantiation(graph);
    if (call.succeeds()) recording.graphs.add(call, *handle, graph, flags);
  });
}

void before_release(Call& call, CUgraphExec handle) {
  record(call, [&](Recording& recording) { recording.graphs.before_release(handle); });
}

void update_graph(Call& call, CUgraphExec handle, CUgraph newer) {
  before_release(call, handle);
  record_success(call, [&](Recording& recording) {
    recording.graphs.update(call, handle,
                            [&](Graph& graph) { graph.update(Graph::read(recording.driver, newer)); });
  });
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

/// `parameters` are read only once the driver has accepted them.
template <class Parameters>
void set_node(Call& call, CUgraphExec handle, CUgraphNode node, const Parameters* parameters) {
  change_node(call, handle, node, [&]([[maybe_unused]] const Driver& driver, GraphNode& found) {
    if constexpr (std::is_constructible_v<NodeWork, Parameters>) {
      found.set(*parameters);
    } else {
      found.set(to_work(driver, *parameters));
    }
  });
}

void set_event(Call& call, CUgraphExec handle, CUgraphNode node, const EventNode& event) {
  set_node(call, handle, node, &event);
}

/// Takes no lock: another thread may hold it while it waits for this very function.
void queue_host_function(const Call& call) {
  if (call.is_recorded()) Process::get().recording().steps.expect_host_functions();
}

}  // namespace

// clang-format off
void cuLaunchHostFunc(Call& call, CUstream, CUhostFn, void*) { queue_host_function(call); }
void cuStreamAddCallback(Call& call, CUstream, CUstreamCallback, void*, unsigned) { queue_host_function(call); }

void cuStreamBeginCapture_v1(Call& call, CUstream) { begin_capture(call); }
void cuStreamBeginCapture(Call& call, CUstream, CUstreamCaptureMode) { begin_capture(call); }
// clang-format on

void cuStreamBeginCaptureToGraph(Call& call, CUstream, CUgraph, const CUgraphNode*, const CUgraphEdgeData*,
                                 size_t, CUstreamCaptureMode) {
  begin_capture(call);
}

void cuStreamEndCapture(Call& call, CUstream stream, CUgraph*) {
  record(call, [&](Recording& recording) {
    // A capture that went wrong ends too, with an error.
    StreamCaptures& captures = recording.contexts.captures;
    const bool was_held = captures.holds(call.resolve(stream));
    if (call.succeeds() || (was_held && !captures.holds(call.resolve(stream)))) captures.end();
  });
}

void cuGraphInstantiate(Call& call, CUgraphExec* handle, CUgraph graph, CUgraphNode*, char*, size_t) {
  instantiate(call, handle, graph, 0);
}

void cuGraphInstantiateWithFlags(Call& call, CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  instantiate(call, handle, graph, flags);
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

void cuGraphExecUpdate_v1(Call& call, CUgraphExec handle, CUgraph graph, CUgraphNode*,
                          CUgraphExecUpdateResult*) {
  update_graph(call, handle, graph);
}

void cuGraphExecUpdate(Call& call, CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  update_graph(call, handle, graph);
}

void cuGraphNodeSetEnabled(Call& call, CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  change_node(call, handle, node, [&](const Driver&, GraphNode& found) { found.enabled = enabled != 0; });
}

void cuGraphExecNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node, CUgraphNodeParams* any) {
  set_node(call, handle, node, any);
}

void cuGraphExecKernelNodeSetParams_v1(Call& call, CUgraphExec handle, CUgraphNode node,
                                       const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  set_node(call, handle, node, kernel);
}

void cuGraphExecKernelNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node,
                                    const CUDA_KERNEL_NODE_PARAMS* kernel) {
  set_node(call, handle, node, kernel);
}

void cuGraphExecMemcpyNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node,
                                    const CUDA_MEMCPY3D* box, CUcontext) {
  set_node(call, handle, node, box);
}

void cuGraphExecMemsetNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node,
                                    const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext) {
  set_node(call, handle, node, fill);
}

void cuGraphExecHostNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node,
                                  const CUDA_HOST_NODE_PARAMS* host) {
  set_node(call, handle, node, host);
}

void cuGraphExecChildGraphNodeSetParams(Call& call, CUgraphExec handle, CUgraphNode node, CUgraph child) {
  before_release(call, handle);
  change_node(call, handle, node,
              [&](const Driver& driver, GraphNode& found) { found.set(Graph::read(driver, child)); });
}

void cuGraphExecEventRecordNodeSetEvent(Call& call, CUgraphExec handle, CUgraphNode node, CUevent event) {
  set_event(call, handle, node, {event, false});
}

void cuGraphExecEventWaitNodeSetEvent(Call& call, CUgraphExec handle, CUgraphNode node, CUevent event) {
  set_event(call, handle, node, {event, true});
}

}  // namespace lockstep::capture::hooks
