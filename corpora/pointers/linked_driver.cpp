#include "corpora/pointers/linked_driver.h"

// Weak, so that the program starts on a driver that lacks calls which it never makes.
#define DECLARE(member, symbol) extern "C" __attribute__((weak, visibility("default"))) void symbol();
LOCKSTEP_CUDA_DRIVER_CALLS(DECLARE)

namespace lockstep::corpus::pointers {

cuda::Driver linked_driver() {
  cuda::Driver driver;
#define BIND(member, symbol) driver.member = reinterpret_cast<decltype(driver.member)>(&::symbol);
  LOCKSTEP_CUDA_DRIVER_CALLS(BIND)
  return driver;
}

}  // namespace lockstep::corpus::pointers
