#pragma once

#include <string>
#include <vector>

#include "cuda/loader.h"

namespace lockstep::cuda {

/// `driver`, with another way round each call of ours that has one, taken when the call is missing or gives
/// CUDA_ERROR_NOT_SUPPORTED. ZLUDA exports every function, so only calling one tells. Plain 2D arrays are
/// made and copied by the 2D calls in the first place. Plain functions have no other place for the real
/// driver than a global, so a process can use one such Driver at a time.
Driver with_workarounds(const Driver& driver);

/// The calls that have needed it so far.
std::vector<std::string> calls_worked_around();

}  // namespace lockstep::cuda
