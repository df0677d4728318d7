// ROCm 6.3, which has no linker.

#include "tests/engine/hip/mock/device.h"

const int lockstep::mock::version = 60'342'134;
