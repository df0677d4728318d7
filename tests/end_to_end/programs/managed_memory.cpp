// The host, kernels, copies and fills all work on managed memory.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  CUdeviceptr managed = 0;
  CU(cuMemAllocManaged, &managed, 64, 1);
  auto* host = reinterpret_cast<uint32_t*>(managed);
  for (uint32_t round = 1; round <= 2; ++round) {
    host[0] = round;
    add(managed + 4, managed, 1, 100);
    CU(cuCtxSynchronize);
    EXPECT(host[1] == round + 100);
  }

  const CUdeviceptr buffer = allocate(3);
  host[2] = 5;
  CU(cuMemsetD32, managed, 9, 1);
  CU(cuMemcpyHtoD, buffer, host, 12);
  EXPECT(download(buffer, 3) == Words{9, 102, 5});
  CU(cuMemFree, managed);
}
