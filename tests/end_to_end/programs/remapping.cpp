// An allocation keeps its contents while it is unmapped, though another takes its address.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  const CUdeviceptr first = reserve(1);
  const CUdeviceptr second = reserve(1);
  const CUmemGenericAllocationHandle kept = create_granule();
  map_granule(first, kept);
  add(first, upload({1, 2}), 2, 10);
  CU(cuCtxSynchronize);
  CU(cuMemUnmap, first, granule);

  map_granule(first, create_granule());
  CU(cuMemsetD32, first, 5, 2);
  map_granule(second, kept);
  EXPECT(download(second, 2) == Words{11, 12});
  EXPECT(download(first, 2) == Words{5, 5});
}
