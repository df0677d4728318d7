// Stream-ordered allocations come from the default pool and from another, and their addresses are reused.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  CUstream stream = create_stream();
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemoryPool pool = nullptr;
  CU(cuMemPoolCreate, &pool, &properties);
  const CUdeviceptr total = upload({1, 2});
  for (int round = 0; round < 2; ++round) {
    CUdeviceptr first = 0;
    CUdeviceptr second = 0;
    CU(cuMemAllocAsync, &first, 100, stream);
    CU(cuMemAllocFromPoolAsync, &second, 8, pool, stream);
    add(first, total, 2, 10, stream);
    CU(cuMemcpyDtoDAsync, second, first, 8, stream);
    CU(cuMemFreeAsync, first, stream);
    add(total, second, 2, 100, stream);
    CU(cuMemFreeAsync, second, stream);
  }
  EXPECT(download(total, 2) == Words{221, 222});
  CU(cuMemPoolDestroy, pool);
}
