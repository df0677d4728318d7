// Threads are blocked in a readback and in a wait until another has launched.

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  const CUdeviceptr early = upload({1});
  const CUdeviceptr late = upload({2});
  CUstream stream = independent_stream();
  add(early, early, 1, 10);
  Gate gate;
  const std::jthread holder = in_thread([&] { CU(cuLaunchHostFunc, nullptr, Gate::pass, &gate); });
  gate.await_arrival();
  const std::jthread reader = in_thread([&] { EXPECT(download(early, 1) == Words{11}); });
  const std::jthread waiter = in_thread([&] { CU(cuStreamSynchronize, nullptr); });
  gate.await_arrival();
  add(late, late, 1, 20, stream);
  gate.is_open = true;
  CU(cuStreamSynchronize, stream);
  EXPECT(download(late, 1) == Words{22});
}
