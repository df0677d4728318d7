// A kernel on one device writes to the memory of another.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  int count = 0;
  int can_access = 0;
  CU(cuDeviceGetCount, &count);
  if (count > 1) CU(cuDeviceCanAccessPeer, &can_access, 1, 0);
  if (can_access == 0) skip("it needs two devices that are peers");
  const CUdeviceptr here = upload({1, 2});
  CUcontext first = nullptr;
  CUcontext second = nullptr;
  CU(cuCtxGetCurrent, &first);
  CU(cuDevicePrimaryCtxRetain, &second, 1);
  CU(cuCtxSetCurrent, second);
  CU(cuCtxEnablePeerAccess, first, 0);

  const CUdeviceptr there = allocate(2);
  CU(cuMemcpyPeer, there, second, here, first, 8);
  add(here, there, 2, 10);
  CU(cuCtxSynchronize);
  CU(cuCtxSetCurrent, first);
  add(here, here, 2, 100);
  EXPECT(download(here, 2) == Words{111, 112});
}
