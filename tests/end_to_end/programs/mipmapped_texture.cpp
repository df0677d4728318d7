// A kernel samples the levels of a mipmap: directly, with a clamp, and through a resource view.

#include <bit>

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* ptx = R"(
.visible .entry sample(.param .u64 to, .param .u64 texture) {
  .reg .u64 p, t; .reg .u32 i; .reg .f32 x, level, r, g, b, a;
  ld.param.u64 p, [to]; ld.param.u64 t, [texture];
  mov.u32 i, %tid.x; cvt.rn.f32.u32 level, i; mov.f32 x, 0f3f000000;
  tex.level.2d.v4.f32.f32 {r, g, b, a}, [t, {x, x}], level;
  mad.wide.u32 p, i, 4, p; cvt.rni.u32.f32 i, r; st.global.u32 [p], i;
  ret;
})";

void run() {
  const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_FLOAT, 1};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
  CUmipmappedArray& mipmap = resource.res.mipmap.hMipmappedArray;
  CU(cuMipmappedArrayCreate, &mipmap, &shape, 4);
  for (unsigned level = 0; level < 4; ++level) {
    CUarray array = nullptr;
    CU(cuMipmappedArrayGetLevel, &array, mipmap, level);
    upload(array, Words(64 >> 2 * level, std::bit_cast<uint32_t>(10.F * static_cast<float>(level))));
  }

  CUdeviceptr result = allocate(4);
  CUfunction function = kernel(load(ptx), "sample");
  const auto sample = [&](const CUDA_TEXTURE_DESC& sampler, const CUDA_RESOURCE_VIEW_DESC* view) {
    CUtexObject texture = 0;
    CU(cuTexObjectCreate, &texture, &resource, &sampler, view);
    launch(function, 4, {&result, &texture});
    add(result, result, 4, 1);
    Words words = download(result, 4);
    CU(cuTexObjectDestroy, texture);
    return words;
  };
  CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_NORMALIZED_COORDINATES, .maxMipmapLevelClamp = 3};
  EXPECT(sample(sampler, nullptr) == Words{1, 11, 21, 31});
  constexpr unsigned one_float = 0x16;
  const CUDA_RESOURCE_VIEW_DESC view{static_cast<CUresourceViewFormat>(one_float), 8, 8, 0, 1, 2};
  EXPECT(sample(sampler, &view) == Words{11, 21, 21, 21});
  sampler.minMipmapLevelClamp = 1;
  sampler.maxMipmapLevelClamp = 2;
  EXPECT(sample(sampler, nullptr) == Words{11, 11, 21, 21});
  CU(cuMipmappedArrayDestroy, mipmap);
}
