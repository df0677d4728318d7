#pragma once

// Calls that may amount to several copies and fills. Each step needs a golden of its own, so the driver is
// given them one by one.

#include "capture/interposer/recording.h"

namespace lockstep::capture {

/// As Steps::copy and Steps::fill, but with a step for each mapping that they run through.
void record_copy(Recording& recording, Call& call, const cuda::CUDA_MEMCPY3D& copy,
                 std::optional<cuda::CUstream> stream);
void record_fill(Recording& recording, Call& call, const cuda::CUDA_MEMSET_NODE_PARAMS& fill,
                 cuda::CUstream stream);

/// `describe` returns the copies, or throws an Error. With `waits`, sources are read before the call returns.
void record_copy_batch(Recording& recording, Call& call, cuda::CUstream stream, bool waits,
                       const std::function<std::vector<cuda::CUDA_MEMCPY3D>()>& describe);

/// A call that waits for a word or writes one, as `operation` does.
void record_word_operation(Recording& recording, Call& call, cuda::CUstream stream,
                           const cuda::CUstreamBatchMemOpParams& operation);
void record_word_batch(Recording& recording, Call& call, cuda::CUstream stream,
                       std::span<cuda::CUstreamBatchMemOpParams> operations);

}  // namespace lockstep::capture
