// A resource view shows a kernel some of the layers of an array.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* ptx = R"(
.visible .entry sample(.param .u64 to, .param .u64 texture) {
  .reg .u64 p, t; .reg .u32 i, r, g, b, a; .reg .f32 x;
  ld.param.u64 p, [to]; ld.param.u64 t, [texture];
  mov.u32 i, %tid.x; mov.f32 x, 0f3f000000;
  tex.a2d.v4.u32.f32 {r, g, b, a}, [t, {i, x, x, x}];
  mad.wide.u32 p, i, 4, p; st.global.u32 [p], r;
  ret;
})";

void run() {
  const CUDA_ARRAY3D_DESCRIPTOR shape{1, 1, 4, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_LAYERED};
  CUarray array = nullptr;
  CU(cuArray3DCreate, &array, &shape);
  upload(array, {10, 20, 30, 40});
  const CUDA_RESOURCE_DESC resource = resource_of(array);
  const CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_READ_AS_INTEGER};
  const CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_UINT_1X32, 1, 1, 4, 0, 0, 1, 2};
  CUtexObject texture = 0;
  CU(cuTexObjectCreate, &texture, &resource, &sampler, &view);
  CUdeviceptr result = allocate(2);
  launch(kernel(load(ptx), "sample"), 2, {&result, &texture});
  add(result, result, 2, 1);
  EXPECT(download(result, 2) == Words{21, 31});
}
