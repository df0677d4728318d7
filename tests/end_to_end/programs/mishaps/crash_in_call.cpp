// After three steps, the driver reads through a bad pointer.

#include <sys/resource.h>

#include "tests/end_to_end/programs/support/concurrent.h"

void run() {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  count_on(10);
  cu.cuMemcpyHtoD(allocate(1), reinterpret_cast<void*>(16), 4);
}
