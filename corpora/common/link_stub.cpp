// A libcuda.so.1 to link against where there is no SDK. It is never on a library path at run time.

#include "cuda/driver.h"

#define DEFINE(member, symbol)                                          \
  extern "C" __attribute__((visibility("default"))) unsigned symbol() { \
    return lockstep::cuda::CUDA_ERROR_STUB_LIBRARY;                     \
  }
LOCKSTEP_CUDA_DRIVER_CALLS(DEFINE)
