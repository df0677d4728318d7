// An executable is changed node by node and as a whole, and launched after each change.

#include "tests/end_to_end/programs/support/graph.h"

namespace {

struct Built {
  CUgraph graph = create_graph();
  CUgraphNode fill, kernel, child, copy, host;
};

CUgraph adding(CUdeviceptr word, uint32_t amount) {
  CUgraph graph = create_graph();
  append(cu.cuGraphAddKernelNode, graph, {}, AddNode(word, word, 1, amount).get());
  return graph;
}

void count(void* calls) {
  ++*static_cast<int*>(calls);
}

/// words[1] = start + 10 * scale + 100 * scale, by way of words[0].
Built build(CUdeviceptr words, uint32_t start, uint32_t scale, int* calls) {
  const CUDA_MEMSET_NODE_PARAMS fill{words, 0, start, 4, 1, 1};
  const CUDA_MEMCPY3D copy = copy_of(words + 4, words, 1);
  const CUDA_HOST_NODE_PARAMS host{count, calls};
  Built built;
  CUgraph graph = built.graph;
  built.fill = append(cu.cuGraphAddMemsetNode, graph, {}, &fill, current_context());
  built.kernel =
      append(cu.cuGraphAddKernelNode, graph, {built.fill}, AddNode(words, words, 1, 10 * scale).get());
  built.child = append(cu.cuGraphAddChildGraphNode, graph, {built.kernel}, adding(words, 100 * scale));
  built.copy = append(cu.cuGraphAddMemcpyNode, graph, {built.child}, &copy, current_context());
  built.host = append(cu.cuGraphAddHostNode, graph, {built.child}, &host);
  return built;
}

}  // namespace

void run() {
  CUstream stream = create_stream();
  const CUdeviceptr words = upload({0, 0, 0});
  int calls[2] = {};
  const Built first = build(words, 1, 1, &calls[0]);
  CUgraphExec executable = instantiate(first.graph);
  const auto gives = [&](const Words& expected) {
    launch_and_wait(executable, stream);
    return download(words + 4, 2) == expected;
  };
  EXPECT(gives({111, 0}));

  const CUDA_MEMSET_NODE_PARAMS fill{words, 0, 2, 4, 1, 1};
  const CUDA_MEMCPY3D copy = copy_of(words + 8, words, 1);
  const CUDA_HOST_NODE_PARAMS host{count, &calls[1]};
  CU(cuGraphExecMemsetNodeSetParams, executable, first.fill, &fill, current_context());
  CU(cuGraphExecKernelNodeSetParams, executable, first.kernel, AddNode(words, words, 1, 30).get());
  CU(cuGraphExecChildGraphNodeSetParams, executable, first.child, adding(words, 400));
  CU(cuGraphExecMemcpyNodeSetParams, executable, first.copy, &copy, current_context());
  CU(cuGraphExecHostNodeSetParams, executable, first.host, &host);
  EXPECT(gives({111, 432}) && calls[0] == 1 && calls[1] == 1);

  // A node stays off through an update of the whole, and is still known by its first handle.
  CUgraphExecUpdateResultInfo info{};
  CU(cuGraphNodeSetEnabled, executable, first.kernel, 0);
  CU(cuGraphExecUpdate, executable, build(words, 5, 6, &calls[0]).graph, &info);
  EXPECT(gives({605, 432}));
  CU(cuGraphNodeSetEnabled, executable, first.kernel, 1);
  EXPECT(gives({665, 432}));

  const AddNode replacement(words, words, 1, 70);
  CUgraphNodeParams any{CU_GRAPH_NODE_TYPE_KERNEL};
  any.kernel = *replacement.get();
  CU(cuGraphExecNodeSetParams, executable, first.kernel, &any);
  EXPECT(cu.cuGraphExecUpdate(executable, adding(words, 1), &info) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT(gives({675, 432}) && calls[0] == 4);
}
