// Two kernels and the host each keep a word of their own in one page of managed memory.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* echo_ptx = R"(
.visible .entry echo(.param .u64 at) {
  .reg .u32 v; .reg .u64 a;
  ld.param.u64 a, [at]; ld.global.u32 v, [a]; st.global.u32 [a+4], v;
  ret;
})";

void run() {
  CUdeviceptr sum = 0;
  CU(cuMemAllocManaged, &sum, 16, 1);
  CUdeviceptr given = sum + 4;
  auto* host = reinterpret_cast<uint32_t*>(sum);
  CUfunction echo = kernel(load(echo_ptx), "echo");
  for (uint32_t round = 1; round <= 6; ++round) {
    host[1] = round;
    launch(echo, 1, {&given});
    add(sum, sum, 1, 1);
    CU(cuCtxSynchronize);
    EXPECT(host[0] == round && host[2] == round);
  }
}
