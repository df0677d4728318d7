#pragma once

// For the hooks of the calls that allocate and free, which may be about a graph's memory.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {

/// Returns whether `stream` is being captured, in which case the call is dealt with.
bool allocate_in_graph(Call& call, CUdeviceptr* address, size_t size, CUstream stream);
/// Returns whether `address`, the call's first argument, is a graph's or `stream` is being captured, in which
/// case the call is dealt with.
bool free_in_graph(Call& call, CUdeviceptr address, std::optional<CUstream> stream);

}  // namespace lockstep::capture::hooks
