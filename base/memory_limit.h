#pragma once

// Living within the memory that the machine and `ulimit -v` allow, and saying so when that is too little.

#include <cstdint>
#include <new>
#include <string_view>

#include "base/os/machine.h"

namespace lockstep {

/// A std::bad_alloc whose message gives the limit. It is not an Error, so nothing takes it for bad input.
class OutOfMemory : public std::bad_alloc {
 public:
  const char* what() const noexcept override;
};

/// Throws Unsupported, naming `what`, if `bytes` exceeds all the memory there is. Call it before allocating a
/// size that a file states: the allocation itself may succeed, and the process be killed on filling it.
void require_memory(uint64_t bytes, std::string_view what);

/// Call at the start of a program. From then on a failing `new` throws OutOfMemory.
void respect_memory_limit();

}  // namespace lockstep
