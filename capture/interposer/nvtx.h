#pragma once

// The program's NVTX ranges and marks. NVTX loads the interposer as its tool, often before the first CUDA
// call and also in processes that never make one, so none of this touches the recording or its lock.

#include <atomic>
#include <cstdint>
#include <string>

namespace lockstep::capture::nvtx {

/// The open ranges, outermost first, as in "epoch 1 / forward": those that nvtxRangeStart began on any
/// thread, and then those that this thread pushed.
std::string label();

/// From now on, a mark or the end of a range whose text matches the glob sets `matched` and is counted.
void count_matches(const std::string& pattern, std::atomic<bool>& matched);
uint64_t matches();

}  // namespace lockstep::capture::nvtx
