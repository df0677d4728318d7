#pragma once

// Queuing a copy or a fill, by whichever of the driver's calls fits its shape.

#include "cuda/loader.h"

namespace lockstep::cuda {

CUresult issue_copy(const Driver& driver, const CUDA_MEMCPY3D& box, CUstream stream);
CUresult issue_fill(const Driver& driver, const CUDA_MEMSET_NODE_PARAMS& fill, CUstream stream);

}  // namespace lockstep::cuda
