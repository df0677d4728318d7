// A kernel's limit on dynamic shared memory is lowered again after its launch was captured.

#include "tests/end_to_end/programs/support/graph.h"

void run() {
  constexpr int large = 56 << 10;
  CUstream stream = create_stream();
  CUdeviceptr word = upload({1});
  uint32_t amount = 10;
  void* parameters[] = {&word, &word, &amount};
  CU(cuFuncSetAttribute, add_kernel(), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, large);
  CUgraphExec executable = instantiate(capture(stream, [&] {
    CU(cuLaunchKernel, add_kernel(), 1, 1, 1, 1, 1, 1, large, stream, parameters, nullptr);
  }));
  CU(cuFuncSetAttribute, add_kernel(), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024);
  launch_and_wait(executable, stream);
  EXPECT(download(word, 1) == Words{11});
}
