// One allocation is mapped twice in a row, so that a kernel which runs off its end wraps around.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  const CUdeviceptr start = reserve(2);
  const CUdeviceptr end = start + granule;
  const CUmemGenericAllocationHandle handle = create_granule();
  map_granule(start, handle);
  CU(cuMemsetD32, start + 8, 9, 1);
  map_granule(end, handle);
  CU(cuMemRelease, handle);

  add(end - 8, upload({1, 2, 3, 4}), 4, 10);
  EXPECT(download(start, 3) == Words{13, 14, 9});
  CU(cuMemUnmap, start, granule);
  EXPECT(download(end + granule - 8, 2) == Words{11, 12});
}
