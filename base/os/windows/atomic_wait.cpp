#include "base/os/atomic_wait.h"

#include "base/os/windows/system.h"

namespace lockstep {

void wait_for_change(const std::atomic<uint64_t>& value, uint64_t seen) {
  ::WaitOnAddress(const_cast<std::atomic<uint64_t>*>(&value), &seen, sizeof seen, INFINITE);
}

void announce_change(std::atomic<uint64_t>& value) {
  ::WakeByAddressAll(&value);
}

}  // namespace lockstep
