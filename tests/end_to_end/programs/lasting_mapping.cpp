// A mapping keeps its contents while nothing may access it, and when the context that used it is destroyed.

#include "tests/end_to_end/programs/support/program.h"

void run() {
  CUcontext passing = nullptr;
  CU(cuCtxCreate, &passing, 0, 0);
  const CUdeviceptr address = reserve(1);
  map_granule(address, create_granule());
  add(address, upload({1, 2}), 2, 10);
  CU(cuCtxSynchronize);
  for (const CUmemAccess_flags flags : {CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}) {
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, flags};
    CU(cuMemSetAccess, address, granule, &access, 1);
    upload({3});
  }
  CU(cuCtxDestroy, passing);
  EXPECT(download(address, 2) == Words{11, 12});
}
