#pragma once

#include "replay/native/kernels.h"

namespace lockstep::replay {

/// A replacement that is a Python file. It runs on the host, on copies of the resources that it asks for, so
/// any engine will do. Throws an Error if the file does not load; an exception in a launch is a Fault.
std::unique_ptr<NativeKernel> load_python_kernel(const Replacement& replacement, const Replica& replica);

}  // namespace lockstep::replay
