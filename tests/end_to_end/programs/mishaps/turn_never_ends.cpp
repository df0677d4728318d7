// After three steps, a thread stays in a call that takes turns until another thread has launched: the CPU
// driver runs a graph's host node inside its launch.

#include <cstdio>

#include "tests/end_to_end/programs/support/concurrent.h"
#include "tests/end_to_end/programs/support/graph.h"

void run() {
  count_on(10);
  const CUdeviceptr word = allocate(1);
  CUstream held = create_stream();
  CUstream other = independent_stream();
  Gate gate;
  CUgraphExec graph = instantiate(capture(held, [&] { CU(cuLaunchHostFunc, held, Gate::pass, &gate); }));
  const std::jthread holder = in_thread([&] { CU(cuGraphLaunch, graph, held); });
  gate.await_arrival();
  add(word, word, 1, 1, other);
  gate.is_open = true;
  std::puts("done");
}
