// A kernel writes memory that its parameters do not name: at the end of a chain of pointers that starts in a
// variable, through a surface handle in memory, and in the next mapping.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* chain_ptx = R"(
.global .align 8 .u64 head;
.visible .entry link(.param .u64 from, .param .u64 to) {
  .reg .u64 p, q;
  ld.param.u64 p, [from]; ld.param.u64 q, [to]; st.global.u64 [p], q;
  ret;
}
.visible .entry follow() {
  .reg .u64 p, surface;
  ld.global.u64 p, [head]; ld.global.u64 p, [p]; ld.global.u64 surface, [p+8]; ld.global.u64 p, [p];
  st.global.u32 [p], 7; st.global.u32 [p+2097152], 8;
  sust.b.2d.b32.trap [surface, {0, 0}], {9};
  ret;
})";

void run() {
  CUdeviceptr mapped = reserve(2);
  for (const size_t offset : {size_t{0}, granule}) map_granule(mapped + offset, create_granule());
  const CUDA_ARRAY3D_DESCRIPTOR shape{16, 2, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array = nullptr;
  CU(cuArray3DCreate, &array, &shape);
  const CUDA_RESOURCE_DESC resource = resource_of(array);
  CUsurfObject surface = 0;
  CU(cuSurfObjectCreate, &surface, &resource);

  const CUdeviceptr apart = upload({1});
  const CUdeviceptr freed = upload({2});
  CUdeviceptr second = allocate(4);
  const CUdeviceptr first = allocate(2);
  CU(cuMemcpyHtoD, first, &second, sizeof second);
  CU(cuMemcpyHtoD, second + 8, &surface, sizeof surface);
  CUmodule module = load(chain_ptx);
  CUdeviceptr head = 0;
  CU(cuModuleGetGlobal, &head, nullptr, module, "head");
  CU(cuMemcpyHtoD, head, &first, sizeof first);
  launch(kernel(module, "link"), 1, {&second, &mapped});

  add(apart, apart, 1, 10);
  CU(cuMemFree, freed);
  launch(kernel(module, "follow"), 1, {});
  EXPECT(download(mapped, 1) == Words{7} && download(mapped + granule, 1) == Words{8});
  EXPECT(download(array)[0] == 9 && download(apart, 1) == Words{11});
}
