// Textures that are declared larger than their allocation, and read only inside it.

#include "tests/end_to_end/programs/support/program.h"

// The second read is at 0.4 of the declared height, so it shows whether a replay keeps that.
constexpr const char* ptx = R"(
.visible .entry sample(.param .u64 to, .param .u64 line, .param .u64 plane) {
  .reg .u64 p, t; .reg .u32 r, g, b, a; .reg .f32 x, y;
  ld.param.u64 p, [to];
  ld.param.u64 t, [line]; mov.u32 r, 511;
  tex.1d.v4.u32.s32 {r, g, b, a}, [t, {r}];
  st.global.u32 [p], r;
  ld.param.u64 t, [plane]; mov.f32 x, 0.0; mov.f32 y, 0.4;
  tex.2d.v4.u32.f32 {r, g, b, a}, [t, {x, y}];
  st.global.u32 [p+4], r;
  ret;
})";

void run() {
  Words texels(512);
  for (uint32_t index = 0; index < texels.size(); ++index) texels[index] = index;
  const CUdeviceptr memory = upload(texels);

  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_LINEAR};
  resource.res.linear = {memory, CU_AD_FORMAT_UNSIGNED_INT32, 1, 4096};
  CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject line = 0;
  CU(cuTexObjectCreate, &line, &resource, &sampler, nullptr);

  resource.resType = CU_RESOURCE_TYPE_PITCH2D;
  resource.res.pitch2D = {memory, CU_AD_FORMAT_UNSIGNED_INT32, 1, 128, 8, 512};
  sampler.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  CUtexObject plane = 0;
  CU(cuTexObjectCreate, &plane, &resource, &sampler, nullptr);

  CUdeviceptr result = allocate(2);
  launch(kernel(load(ptx), "sample"), 1, {&result, &line, &plane});
  add(result, result, 2, 1);
  EXPECT(download(result, 2) == Words{512, 385});
}
