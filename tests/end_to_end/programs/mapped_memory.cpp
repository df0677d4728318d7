// Kernels read and write pinned memory, which the host changes between launches and reads with no copy.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  void* memory = nullptr;
  CUdeviceptr mapped = 0;
  CU(cuMemHostAlloc, &memory, 100'000, CU_MEMHOSTALLOC_DEVICEMAP);
  CU(cuMemHostGetDevicePointer, &mapped, memory, 0);
  auto* host = static_cast<uint32_t*>(memory);
  for (uint32_t round = 1; round <= 3; ++round) {
    host[0] = 10 * round;
    add(mapped + 80'000, mapped, 1, round);
    CU(cuCtxSynchronize);
    EXPECT(host[20'000] == 11 * round);
  }

  // It is still the host's end of a copy, and what arrives there is an input.
  CU(cuMemcpyDtoH, host, upload({7}), 4);
  add(mapped + 4, mapped, 1, 1);
  CU(cuCtxSynchronize);
  EXPECT(host[1] == 8);
  CU(cuMemFreeHost, memory);
}
