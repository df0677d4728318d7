// A kernel finds the address of pinned memory at the end of a large table.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* follow_ptx = R"(
.visible .entry follow(.param .u64 entry) {
  .reg .u64 p;
  ld.param.u64 p, [entry]; ld.global.u64 p, [p]; st.global.u32 [p], 7;
  ret;
})";

void run() {
  void* memory = nullptr;
  CU(cuMemAllocHost, &memory, 4);
  Words table(40'000);
  table.push_back(static_cast<uint32_t>(address_of(memory)));
  table.push_back(static_cast<uint32_t>(address_of(memory) >> 32));
  CUdeviceptr entry = upload(table) + 4 * (table.size() - 2);
  launch(kernel(load(follow_ptx), "follow"), 1, {&entry});
  CU(cuCtxSynchronize);
  EXPECT(*static_cast<uint32_t*>(memory) == 7);
}
