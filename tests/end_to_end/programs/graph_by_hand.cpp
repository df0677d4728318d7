// A graph with two branches and every plain kind of node is destroyed, and its executable launched twice.

#include "tests/end_to_end/programs/support/graph.h"

void run() {
  uint32_t* pinned = nullptr;
  CU(cuMemHostAlloc, reinterpret_cast<void**>(&pinned), 8, 0);
  pinned[0] = pinned[1] = 0;
  const CUdeviceptr input = allocate(2), rows = upload(Words(8, 1));
  CUevent ready = create_event(), done = create_event();

  CUgraph child = create_graph();
  CUgraphNode first = append(cu.cuGraphAddKernelNode, child, {}, AddNode(input, input, 2, 10).get());
  append(cu.cuGraphAddKernelNode, child, {first}, AddNode(rows + 8, input, 2, 100).get());

  const CUDA_HOST_NODE_PARAMS produce{[](void* words) { ++static_cast<uint32_t*>(words)[0]; }, pinned};
  const CUDA_MEMCPY3D up = copy_of(input, address_of(pinned), 2),
                      down = copy_of(address_of(pinned), rows + 8, 2);
  const CUDA_MEMSET_NODE_PARAMS fill{
      .dst = rows, .pitch = 16, .value = 7, .elementSize = 2, .width = 2, .height = 2};
  CUgraph graph = create_graph();
  CUgraphNode wait = append(cu.cuGraphAddEventWaitNode, graph, {}, create_event());
  CUgraphNode host = append(cu.cuGraphAddHostNode, graph, {wait}, &produce);
  CUgraphNode left = append(cu.cuGraphAddMemcpyNode, graph, {host}, &up, current_context());
  CUgraphNode right = append(cu.cuGraphAddMemsetNode, graph, {wait}, &fill, current_context());
  CUgraphNode join = append(cu.cuGraphAddEmptyNode, graph, {left, right});
  CUgraphNode inner = append(cu.cuGraphAddChildGraphNode, graph, {join}, child);
  CUgraphNode last = append(cu.cuGraphAddMemcpyNode, graph, {inner}, &down, current_context());
  CUgraphNode signal = append(cu.cuGraphAddEventRecordNode, graph, {last}, create_event());
  CUgraphExec executable = instantiate(graph);
  CU(cuGraphExecEventWaitNodeSetEvent, executable, wait, ready);
  CU(cuGraphExecEventRecordNodeSetEvent, executable, signal, done);
  CU(cuGraphDestroy, graph);
  CU(cuGraphDestroy, child);

  // Launches of one executable follow each other, whatever their streams.
  CU(cuEventRecord, ready, nullptr);
  CU(cuGraphLaunch, executable, create_stream());
  CU(cuGraphLaunch, executable, create_stream());
  CU(cuEventSynchronize, done);
  float milliseconds = 0;
  CU(cuEventElapsedTime, &milliseconds, ready, done);
  EXPECT(pinned[0] == 222 && pinned[1] == 220);
  EXPECT(download(rows, 8) == Words{0x70007, 1, 222, 220, 0x70007, 1, 1, 1});
  CU(cuGraphExecDestroy, executable);
}
