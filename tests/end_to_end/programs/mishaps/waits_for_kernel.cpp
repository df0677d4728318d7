// After four steps, a kernel waits for one that is launched later.

#include <cstdio>

#include "tests/end_to_end/programs/support/spin.h"

void run() {
  count_on(10);
  const CUdeviceptr flag = upload({0});
  CUstream first = independent_stream();
  CUstream second = independent_stream();
  CU(cuCtxSynchronize);
  spin_on(flag, first);
  add(flag, flag, 1, 1, second);
  CU(cuCtxSynchronize);
  std::puts("done");
}
