#pragma once

// A runtime can report success and do nothing, as AMD's emulator does for arrays. A test that returns a
// string gives what is broken, or an empty one.

#include "engine/hip/device_hasher.h"

namespace lockstep::engine::hip {

/// Uploads, copies, fills and reads back a buffer.
std::string test_memory(const Runtime& runtime);

/// Writes and reads back an image and a volume.
std::string test_arrays(const Runtime& runtime);

/// Holds the device's hashes against the host's, for whole, short and unaligned pages, and its stray floats
/// too. `with_arrays`, also for each kind of array. Throws an Error that says what is wrong.
void test_hashing(const Runtime& runtime, DeviceHasher& hasher, bool with_arrays);

}  // namespace lockstep::engine::hip
