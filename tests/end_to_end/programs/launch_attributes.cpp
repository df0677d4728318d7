// Launches that work only with their attributes: much shared memory, a cooperative grid, and clusters.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* shared = R"(
.extern .shared .align 4 .b8 scratch[];
.visible .entry bounce(.param .u64 word) {
  .reg .u32 v; .reg .u64 p;
  ld.param.u64 p, [word]; ld.global.u32 v, [p];
  st.volatile.shared.u32 [scratch + 60000], v; ld.volatile.shared.u32 v, [scratch + 60000];
  shl.b32 v, v, 1; st.global.u32 [p], v;
  ret;
})";

constexpr const char* cluster = R"(
.visible .entry cluster_size(.param .u64 word) {
  .reg .u32 v; .reg .u64 p;
  ld.param.u64 p, [word]; mov.u32 v, %cluster_nctarank; st.global.u32 [p], v;
  ret;
})";

void run() {
  CUdeviceptr word = upload({1});
  uint32_t amount = 10;
  void* parameters[] = {&word, &word, &amount};
  CU(cuLaunchCooperativeKernel, add_kernel(), 1, 1, 1, 1, 1, 1, 0, nullptr, parameters);
  CUfunction bounce = kernel(load(shared), "bounce");
  CU(cuFuncSetAttribute, bounce, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 61'000);
  CU(cuLaunchKernel, bounce, 1, 1, 1, 1, 1, 1, 61'000, nullptr, parameters, nullptr);
  EXPECT(download(word, 1) == Words{22});
  if (device_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0) return;

  CUfunction function = kernel(load(cluster, "sm_90"), "cluster_size");
  CUlaunchAttribute size{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {.clusterDim = {4, 1, 1}}};
  const CUlaunchConfig config{8, 1, 1, 1, 1, 1, 0, nullptr, &size, 1};
  CU(cuLaunchKernelEx, &config, function, parameters, nullptr);
  EXPECT(download(word, 1) == Words{4});
  CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 2);
  CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 1);
  CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 1);
  CU(cuLaunchKernel, function, 8, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr);
  EXPECT(download(word, 1) == Words{2});
}
