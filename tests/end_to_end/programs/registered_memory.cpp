// A kernel reaches registered memory only through a pointer that was uploaded.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* ptx = R"(
.visible .entry follow(.param .u64 to, .param .u64 table) {
  .reg .u32 v; .reg .u64 t, p;
  ld.param.u64 t, [to]; ld.param.u64 p, [table];
  ld.global.u64 p, [p]; ld.global.u32 v, [p]; st.global.u32 [t], v;
  ret;
})";

void run() {
  Words host(3000);
  CU(cuMemHostRegister, &host[1], 8000, CU_MEMHOSTREGISTER_DEVICEMAP);
  const CUdeviceptr target = address_of(&host[1500]);
  CUdeviceptr table = upload({static_cast<uint32_t>(target), static_cast<uint32_t>(target >> 32)});
  CUdeviceptr result = allocate(1);
  CUfunction follow = kernel(load(ptx), "follow");
  for (const uint32_t value : {5, 6}) {
    host[1500] = value;
    launch(follow, 1, {&result, &table});
    add(result, result, 1, 10);
    EXPECT(download(result, 1) == Words{value + 10});
  }
  CU(cuMemHostUnregister, &host[1]);
}
