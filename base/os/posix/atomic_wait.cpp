#include "base/os/atomic_wait.h"

namespace lockstep {

void wait_for_change(const std::atomic<uint64_t>& value, uint64_t seen) {
  value.wait(seen);
}

void announce_change(std::atomic<uint64_t>& value) {
  value.notify_all();
}

}  // namespace lockstep
