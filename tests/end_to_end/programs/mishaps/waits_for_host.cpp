// After three steps, a kernel waits for a word that the host writes once the launch call has returned.

#include <cstdio>

#include "tests/end_to_end/programs/support/spin.h"

void run() {
  count_on(10);
  uint32_t* flag = nullptr;
  CU(cuMemHostAlloc, reinterpret_cast<void**>(&flag), 4, 0);
  *flag = 0;
  spin_on(address_of(flag), independent_stream());
  std::atomic_ref(*flag).store(1);
  CU(cuCtxSynchronize);
  std::puts("done");
}
