// An allocation is exported and imported, and the handle of its mapping retained and mapped again.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  if (!on_gpu()) skip("the CPU driver does not export allocations");
  constexpr auto by_descriptor = static_cast<CUmemAllocationHandleType>(1);
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, by_descriptor, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle = 0;
  int descriptor = -1;
  CU(cuMemCreate, &handle, granule, &properties, 0);
  CU(cuMemExportToShareableHandle, &descriptor, handle, by_descriptor, 0);
  const CUdeviceptr start = reserve(3);
  map_granule(start, handle);
  CU(cuMemsetD32, start, 5, 2);
  CU(cuCtxSynchronize);
  CU(cuMemUnmap, start, granule);
  CU(cuMemRelease, handle);

  CU(cuMemImportFromShareableHandle, &handle, reinterpret_cast<void*>(intptr_t{descriptor}), by_descriptor);
  map_granule(start, handle);
  CU(cuMemRelease, handle);
  CU(cuMemRetainAllocationHandle, &handle, reinterpret_cast<void*>(start));
  map_granule(start + 2 * granule, handle);
  add(start, start, 2, 10);
  EXPECT(download(start + 2 * granule, 2) == Words{15, 15});
}
