#pragma once

#include "cuda/driver.h"

namespace lockstep::corpus::pointers {

/// The driver that the dynamic linker bound when the program started.
cuda::Driver linked_driver();

}  // namespace lockstep::corpus::pointers
