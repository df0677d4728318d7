// Memory outlives the graph that allocated it, and a later graph allocates as much again.

#include "tests/end_to_end/programs/support/graph.h"

void run() {
  CUstream stream = create_stream();
  const CUdeviceptr input = upload({1});
  add_kernel();
  CUdeviceptr kept[3] = {};
  for (uint32_t round = 0; round < 3; ++round) {
    CUgraph graph = capture(stream, [&] {
      CU(cuMemAllocAsync, &kept[round], 4, stream);
      add(kept[round], input, 1, 10 * round, stream);
    });
    for (int again = 0; again < 2; ++again) {
      CUgraphExec executable = instantiate(graph);
      if (again != 0) CU(cuMemFreeAsync, kept[round], stream);
      launch_and_wait(executable, stream);
      EXPECT(download(kept[round], 1) == Words{1 + 10 * round});
      CU(cuGraphExecDestroy, executable);
    }
    CU(cuGraphDestroy, graph);
  }
  for (uint32_t round = 0; round < 3; ++round) {
    EXPECT(download(kept[round], 1) == Words{1 + 10 * round});
    CU(cuMemFree, kept[round]);
  }
}
