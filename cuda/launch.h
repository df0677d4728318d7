#pragma once

// Gathers a launch's parameters into one block, in whichever way the driver API was given them.

#include <vector>

#include "cuda/loader.h"
#include "trace/event.h"

namespace lockstep::cuda {

/// Asks the driver. `function` may be a CUkernel, as in a launch.
std::vector<trace::Parameter> parameter_layout(const Driver& driver, CUfunction function);

/// The block that cuLaunchKernel's `extra` names. Throws if it names none.
ByteView buffer_in(void** extra);

/// Reads cuLaunchKernel's `pointers`, or else its `extra`. The gaps between parameters are zero, whatever the
/// program left there.
Bytes parameter_block(const std::vector<trace::Parameter>& layout, void** pointers, void** extra);

}  // namespace lockstep::cuda
