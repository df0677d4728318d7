#pragma once

#include <string>

namespace lockstep::engine {

/// For GPU work that ended with this result, whose number CUDA and HIP share. Throws a Fault, or a plain
/// Error if the system may have ended sound work. That stops the replay: Windows crashes if it must reset a
/// GPU several times in a minute.
[[noreturn]] void throw_gpu_fault(int result, const std::string& message);

}  // namespace lockstep::engine
