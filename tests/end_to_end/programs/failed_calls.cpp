// An allocation, a load, a launch, a copy, a fill and a release fail. Only three calls are steps.

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  CUdeviceptr word = upload({1});
  CUdeviceptr none = 0;
  CUmodule module = nullptr;
  uint32_t amount = 5;
  void* parameters[] = {&word, &word, &amount};
  EXPECT(cu.cuMemAlloc(&none, size_t{1} << 60) != CUDA_SUCCESS);
  EXPECT(cu.cuModuleLoadData(&module, "no code") != CUDA_SUCCESS);
  EXPECT(cu.cuLaunchKernel(add_kernel(), 1, 1, 1, 5000, 1, 1, 0, nullptr, parameters, nullptr) !=
         CUDA_SUCCESS);
  EXPECT(cu.cuMemcpyHtoD(16, &amount, 4) != CUDA_SUCCESS);
  EXPECT(cu.cuMemsetD32(word + 1, 0, 1) != CUDA_SUCCESS);
  EXPECT(cu.cuMemFree(word + 4) != CUDA_SUCCESS);
  add(word, word, 1, 10);
  EXPECT(download(word, 1) == Words{11});
}
