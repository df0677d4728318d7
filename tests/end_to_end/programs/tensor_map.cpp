// A kernel is given a tensor map, whose address is then replaced. Without the tensor memory accelerator, it
// follows the map's first word instead.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* accelerated = R"(
.visible .entry put(.param .u32 value, .param .align 64 .b8 map[128]) {
  .shared .align 128 .b8 tile[16];
  .reg .u32 v, x; .reg .u64 m;
  ld.param.u32 v, [value]; st.shared.v4.u32 [tile], {v, v, v, v};
  fence.proxy.async;
  mov.u64 m, map; cvta.param.u64 m, m; mov.u32 x, 0;
  cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [m, {x, x}], [tile];
  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
  ret;
})";

constexpr const char* plain = R"(
.visible .entry put(.param .u32 value, .param .align 64 .b8 map[128]) {
  .reg .u32 v; .reg .u64 p;
  ld.param.u32 v, [value]; ld.param.u64 p, [map]; st.global.v4.u32 [p], {v, v, v, v};
  ret;
})";

void run() {
  if (on_gpu() && device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9) skip("it needs sm_90");
  CUfunction put = kernel(on_gpu() ? load(accelerated, "sm_90") : load(plain), "put");
  const CUdeviceptr tensors[] = {upload(Words(64)), upload(Words(64))};
  constexpr unsigned uint32_type = 2;
  const uint64_t sizes[] = {8, 8};
  const uint64_t row_bytes = 32;
  const uint32_t box[] = {4, 1};
  const uint32_t steps[] = {1, 1};
  CUtensorMap map{};
  CU(cuTensorMapEncodeTiled, &map, uint32_type, 2, reinterpret_cast<void*>(tensors[0]), sizes, &row_bytes,
     box, steps, 0, 0, 0, 0);
  uint32_t value = 5;
  for (const CUdeviceptr tensor : tensors) {
    if (tensor != tensors[0]) CU(cuTensorMapReplaceAddress, &map, reinterpret_cast<void*>(tensor));
    launch(put, 1, {&value, &map});
    add(tensor, tensor, 5, 1);
    EXPECT(download(tensor, 5) == Words{6, 6, 6, 6, 1});
  }

  // The recorder warns unless this kind starts with its address too.
  if (!on_gpu()) return;
  const uint64_t image[] = {4, 4, 2};
  const uint64_t strides[] = {16, 64};
  const int corner = 0;
  const uint32_t ones[] = {1, 1, 1};
  CU(cuTensorMapEncodeIm2col, &map, uint32_type, 3, reinterpret_cast<void*>(tensors[1] + 16), image, strides,
     &corner, &corner, 4, 4, ones, 0, 0, 0, 0);
}
