#include "engine/common/gpu_fault.h"

#include "base/os/machine.h"
#include "engine/engine.h"

namespace lockstep::engine {

void throw_gpu_fault(int result, const std::string& message) {
  constexpr int launch_timeout = 702;
  constexpr int launch_failure = 719;
  if (!system_ends_launches || (result != launch_timeout && result != launch_failure)) throw Fault(message);
  fail(
      "{}; Windows also ends a sound kernel in this way, after 2 s (TdrDelay) or when the GPU's memory is "
      "short. --engine cpu finds a bad access",
      message);
}

}  // namespace lockstep::engine
