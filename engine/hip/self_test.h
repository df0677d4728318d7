#pragma once

// A runtime can report success and do nothing, as AMD's emulator does for arrays. Each test here returns
// what is broken, or an empty string.

#include "engine/hip/runtime.h"

namespace lockstep::engine::hip {

/// Uploads, copies, fills and reads back a buffer.
std::string test_memory(const Runtime& runtime);

/// Writes and reads back an image and a volume.
std::string test_arrays(const Runtime& runtime);

}  // namespace lockstep::engine::hip
