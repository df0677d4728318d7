#pragma once

// Living within the memory that the machine and `ulimit -v` allow, and saying so when that is too little.

#include <cstdint>
#include <new>
#include <optional>
#include <string_view>

namespace lockstep {

/// Unlike its base, it says what the limit is. It is no Error, so nothing takes it for bad input.
class OutOfMemory : public std::bad_alloc {
 public:
  const char* what() const noexcept override;
};

/// In bytes; nothing if there is none.
std::optional<uint64_t> address_space_limit();

/// Throws Unsupported, naming `what`, if so many bytes can never be had. Where a file states a size, this
/// comes before the allocation, which might otherwise succeed and be fatal only when it is filled.
void require_memory(uint64_t bytes, std::string_view what);

/// For the start of a program. From then on `new` throws OutOfMemory.
void respect_memory_limit();

}  // namespace lockstep
