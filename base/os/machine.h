#pragma once

// The machine, and how much of it this process may use.

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

/// The operating system and its version.
std::string system_name();

/// In bytes, with swap space; UINT64_MAX if the system does not say.
uint64_t installed_memory();
/// In bytes, as `ulimit -v` sets it; nothing if there is no limit.
std::optional<uint64_t> address_space_limit();
/// Keeps the C library's allocator from reserving addresses for each thread.
void economize_address_space();

/// Whether the system ends GPU work that is slow or short of memory, in a way that looks like a fault.
extern const bool system_ends_launches;

/// The cores that this process may be scheduled on.
unsigned allowed_cores();

}  // namespace lockstep
