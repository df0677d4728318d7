// ROCm 6.3, which has no linker.

#include "tests/hip/stand_in/device.h"

const int lockstep::stand_in::version = 60'342'134;
