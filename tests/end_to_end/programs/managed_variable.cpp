// The host changes a __managed__ variable of a library between launches, and reads it with no copy.

#include "tests/end_to_end/programs/support/program.h"

constexpr const char* ptx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .global .attribute(.managed) .align 4 .u32 counter = 3;
.visible .entry twice() {
  .reg .u32 v;
  ld.global.u32 v, [counter]; shl.b32 v, v, 1; st.global.u32 [counter], v;
  ret;
})";

void run() {
  CUlibrary library = nullptr;
  CUkernel twice = nullptr;
  CUdeviceptr address = 0;
  CU(cuLibraryLoadData, &library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
  CU(cuLibraryGetKernel, &twice, library, "twice");
  CU(cuLibraryGetManaged, &address, nullptr, library, "counter");
  uint32_t& counter = *reinterpret_cast<uint32_t*>(address);
  EXPECT(counter == 3);
  for (const uint32_t value : {0, 20}) {
    counter = value;
    launch(reinterpret_cast<CUfunction>(twice), 1, {});
    add(address, address, 1, 1);
    CU(cuCtxSynchronize);
    EXPECT(counter == 2 * value + 1);
  }
}
