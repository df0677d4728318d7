// After three steps, a thread stays in a call that takes turns until another thread has launched. That is the
// graph's launch on the CPU driver, and the copy behind it on a GPU.

#include <cstdio>

#include "tests/programs/support/concurrent.h"
#include "tests/programs/support/graph.h"

void run() {
  count_on(10);
  const CUdeviceptr spare = allocate(1);
  const CUdeviceptr word = allocate(1);
  CUstream held = create_stream();
  CUstream other = independent_stream();
  void* pinned = nullptr;
  CU(cuMemHostAlloc, &pinned, 4, 0);
  Gate gate;
  CUgraphExec graph = instantiate(capture(held, [&] { CU(cuLaunchHostFunc, held, Gate::pass, &gate); }));
  const std::jthread holder = in_thread([&] {
    CU(cuGraphLaunch, graph, held);
    CU(cuMemcpy, address_of(pinned), spare, 4);
  });
  gate.await_arrival();
  add(word, word, 1, 1, other);
  gate.is_open = true;
  std::puts("done");
}
