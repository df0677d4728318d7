// A process that has called the driver, but not started it, forks one that then does its own work. A child
// forked after the start only makes a call, which NVIDIA's driver refuses.

#include <dlfcn.h>

#include "tests/end_to_end/programs/support/concurrent.h"

namespace {

const pid_t worker = [] {  // Before main() starts the driver.
  int version = 0;
  if (void* library = ::dlopen("libcuda.so.1", RTLD_NOW))
    reinterpret_cast<int (*)(int*)>(::dlsym(library, "cuDriverGetVersion"))(&version);
  return ::fork();
}();

}  // namespace

void run() {
  if (worker == 0) return count_on(20);
  expect_success(worker);
  count_on(10);
  const pid_t late = ::fork();
  if (late == 0) {
    int count = 0;
    cu.cuDeviceGetCount(&count);
    std::_Exit(0);
  }
  expect_success(late);
  count_on(30);
}
