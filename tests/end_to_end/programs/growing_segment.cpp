// A reserved range grows and shrinks, as PyTorch's expandable segments do, and steps cross its seam.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  const CUdeviceptr start = reserve(16);
  const CUdeviceptr seam = start + granule;
  const CUmemGenericAllocationHandle handles[] = {create_granule(), create_granule()};
  map_granule(start, handles[0]);
  CU(cuMemsetD32, seam - 12, 1, 1);
  map_granule(seam, handles[1]);

  CU(cuMemsetD32, seam - 8, 2, 5);
  CU(cuMemcpyHtoD, seam - 4, Words{3, 4}.data(), 8);
  add(seam - 12, seam - 12, 6, 10);
  EXPECT(download(seam - 12, 6) == Words{11, 12, 13, 14, 12, 12});
  CU(cuMemsetD2D32, seam - 1028, 512, 7, 2, 4);
  CU(cuMemcpyDtoD, start, seam - 8, 16);
  EXPECT(download(start, 4) == Words{12, 7, 7, 12});

  CU(cuMemUnmap, seam, granule);
  CU(cuMemRelease, handles[1]);
  EXPECT(download(seam - 4, 1) == Words{7});
}
