// After three steps, a launch is queued behind a host function that waits for the launch call to return.

#include <cstdio>

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  const CUdeviceptr word = upload({1});
  add(word, word, 1, 1);
  EXPECT(download(word, 1) == Words{2});
  Gate gate;
  const std::jthread holder = in_thread([&] { CU(cuLaunchHostFunc, nullptr, Gate::pass, &gate); });
  gate.await_arrival();
  add(word, word, 1, 1);
  gate.is_open = true;
  EXPECT(download(word, 1) == Words{3});
  std::puts("done");
}
