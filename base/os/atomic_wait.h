#pragma once

// In place of std::atomic's wait() and notify_all(), which lose wake-ups on Windows (GCC bug 106183).

#include <atomic>
#include <cstdint>

namespace lockstep {

/// Returns at once unless `value` is `seen`. It may also return while it still is.
void wait_for_change(const std::atomic<uint64_t>& value, uint64_t seen);
/// Wakes all who wait for a change of `value`.
void announce_change(std::atomic<uint64_t>& value);

}  // namespace lockstep
