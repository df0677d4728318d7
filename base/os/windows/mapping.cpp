#include "base/os/mapping.h"

#include "base/os/windows/system.h"

namespace lockstep {

uint64_t map_addresses(uint64_t address, uint64_t size, PageAccess access) {
  const bool is_used = access == PageAccess::read_write;
  const auto start = reinterpret_cast<uintptr_t>(
      ::VirtualAlloc(reinterpret_cast<void*>(address), size, is_used ? MEM_RESERVE | MEM_COMMIT : MEM_RESERVE,
                     is_used ? PAGE_READWRITE : PAGE_NOACCESS));
  // The system rounds an address down to 64 KiB.
  if (start == 0 || address == 0 || start == address) return start;
  unmap_addresses(start, size);
  return 0;
}

void unmap_addresses(uint64_t start, uint64_t /*size*/) {
  ::VirtualFree(reinterpret_cast<void*>(start), 0, MEM_RELEASE);
}

// Only a program that is being recorded hands over a descriptor, so here none is valid.

ExternalHandle::~ExternalHandle() = default;

std::optional<uint64_t> ExternalHandle::size_of(intptr_t /*handle*/) {
  return std::nullopt;
}

uint64_t ExternalHandle::map(uint64_t /*size*/) const {
  return 0;
}

bool ExternalHandle::wait() const {
  return false;
}

bool ExternalHandle::signal() const {
  return false;
}

}  // namespace lockstep
