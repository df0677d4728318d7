// Two threads each work on their own default stream, through the entry points that nvcc's flag selects.

#include <thread>

#include "tests/end_to_end/programs/support/program.h"

namespace {

template <class Function>
void use_per_thread(Function& function, const char* name) {
  CU(cuGetProcAddress, name, reinterpret_cast<void**>(&function), 12000,
     CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr);
}

}  // namespace

void run() {
  use_per_thread(cu.cuLaunchKernel, "cuLaunchKernel");
  use_per_thread(cu.cuMemAllocAsync, "cuMemAllocAsync");
  use_per_thread(cu.cuMemsetD32, "cuMemsetD32");
  use_per_thread(cu.cuMemcpyDtoH, "cuMemcpyDtoH");
  CUcontext context = nullptr;
  CU(cuCtxGetCurrent, &context);
  const auto work = [&](uint32_t value) {
    CU(cuCtxSetCurrent, context);
    CUdeviceptr word = 0;
    CU(cuMemAllocAsync, &word, 4, nullptr);
    CU(cuMemsetD32, word, value, 1);
    for (int round = 0; round < 5; ++round) add(word, word, 1, 1);
    EXPECT(download(word, 1) == Words{value + 5});
  };
  std::thread other(work, 100);
  work(200);
  other.join();
}
