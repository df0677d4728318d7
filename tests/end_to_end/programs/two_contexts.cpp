// Two contexts have surfaces with the same handle, and one is destroyed while the other goes on.

#include "tests/end_to_end/programs/support/program.h"

namespace {

constexpr const char* ptx = R"(
.visible .entry paint(.param .u64 surface, .param .u32 value) {
  .reg .u64 s; .reg .b32 x, v;
  ld.param.u64 s, [surface]; ld.param.u32 v, [value]; mov.b32 x, 0;
  sust.b.2d.b32.trap [s, {x, x}], {v};
  ret;
})";

void paint(uint32_t value) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{1, 1, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array = nullptr;
  CUsurfObject surface = 0;
  CU(cuArray3DCreate, &array, &shape);
  const CUDA_RESOURCE_DESC resource = resource_of(array);
  CU(cuSurfObjectCreate, &surface, &resource);
  launch(kernel(load(ptx), "paint"), 1, {&surface, &value});
  EXPECT(download(array) == Words{value});
}

}  // namespace

void run() {
  const CUdeviceptr here = upload({1, 2});
  CUcontext first = nullptr;
  CUcontext second = nullptr;
  CU(cuCtxGetCurrent, &first);
  paint(7);

  CU(cuCtxCreate, &second, 0, 0);
  paint(8);
  const CUdeviceptr there = allocate(2);
  CU(cuMemcpyPeer, there, second, here, first, 8);
  add(there, there, 2, 10);
  CU(cuMemcpyPeer, here, first, there, second, 8);
  CU(cuCtxSynchronize);
  CU(cuCtxDestroy, second);

  add(here, here, 2, 100);
  EXPECT(download(here, 2) == Words{111, 112});
}
