#pragma once

#include <string>
#include <vector>

#include "cuda/loader.h"

namespace lockstep::cuda {

/// A copy of `driver` for shims that lack some calls. If a call is missing or gives CUDA_ERROR_NOT_SUPPORTED,
/// its work is done by other calls where that is possible. ZLUDA exports every function, so only calling one
/// tells. Plain 2D arrays always use the 2D calls. The real driver is kept in a global, since a Driver holds
/// plain function pointers, so a process can use only one such copy at a time.
Driver with_workarounds(const Driver& driver);

/// The calls that have needed a workaround so far.
std::vector<std::string> calls_worked_around();

}  // namespace lockstep::cuda
