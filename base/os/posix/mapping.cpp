#include "base/os/mapping.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace lockstep {
namespace {

uint64_t address_of(void* mapped) {
  return mapped == MAP_FAILED ? 0 : reinterpret_cast<uintptr_t>(mapped);
}

}  // namespace

uint64_t map_addresses(uint64_t address, uint64_t size, PageAccess access) {
  const int protection = access == PageAccess::none ? PROT_NONE : PROT_READ | PROT_WRITE;
  const uint64_t start = address_of(::mmap(reinterpret_cast<void*>(address), size, protection,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (start == 0 || address == 0 || start == address) return start;
  unmap_addresses(start, size);
  return 0;
}

void unmap_addresses(uint64_t start, uint64_t size) {
  ::munmap(reinterpret_cast<void*>(start), size);
}

ExternalHandle::~ExternalHandle() {
  ::close(static_cast<int>(handle_));
}

std::optional<uint64_t> ExternalHandle::size_of(intptr_t handle) {
  struct stat status {};
  if (::fstat(static_cast<int>(handle), &status) != 0) return std::nullopt;
  return status.st_size;
}

uint64_t ExternalHandle::map(uint64_t size) const {
  return address_of(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, static_cast<int>(handle_), 0));
}

bool ExternalHandle::wait() const {
  eventfd_t value = 0;
  return TEMP_FAILURE_RETRY(::eventfd_read(static_cast<int>(handle_), &value)) == 0;
}

bool ExternalHandle::signal() const {
  return TEMP_FAILURE_RETRY(::eventfd_write(static_cast<int>(handle_), 1)) == 0;
}

}  // namespace lockstep
