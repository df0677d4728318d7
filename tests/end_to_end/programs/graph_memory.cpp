// Graphs allocate memory, which they free themselves or leave to another graph, a call, or their next launch.

#include "tests/end_to_end/programs/support/graph.h"

void run() {
  CUstream stream = create_stream();
  const CUdeviceptr total = upload({1, 2});
  add_kernel();
  CUgraphExec whole = instantiate(capture(stream, [&] {
    CUdeviceptr scratch = 0;
    CU(cuMemAllocAsync, &scratch, 8, stream);
    add(scratch, total, 2, 10, stream);
    CU(cuMemcpyDtoDAsync, total, scratch, 8, stream);
    CU(cuMemFreeAsync, scratch, stream);
  }));
  launch_and_wait(whole, stream);
  launch_and_wait(whole, stream);
  EXPECT(download(total, 2) == Words{21, 22});

  CUgraphNodeParams allocation{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  allocation.alloc = {
      .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
      .bytesize = 8};
  CUgraph producer = create_graph();
  CUgraphNode node = append(producer, {}, allocation);
  const CUdeviceptr kept = allocation.alloc.dptr;
  CUDA_MEM_ALLOC_NODE_PARAMS asked{};
  CU(cuGraphMemAllocNodeGetParams, node, &asked);
  EXPECT(asked.dptr == kept);
  append(cu.cuGraphAddKernelNode, producer, {node}, AddNode(kept, total, 2, 100).get());
  CUgraph consumer = create_graph();
  node = append(cu.cuGraphAddKernelNode, consumer, {}, AddNode(total, kept, 2, 1000).get());
  append(cu.cuGraphAddMemFreeNode, consumer, {node}, kept);

  CUgraphExec produce = instantiate(producer, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  launch_and_wait(produce, stream);
  EXPECT(download(kept, 2) == Words{121, 122});
  launch_and_wait(produce, stream);
  launch_and_wait(instantiate(consumer), stream);
  launch_and_wait(produce, stream);
  EXPECT(download(kept, 2) == Words{1221, 1222});
  CU(cuMemFree, kept);
}
