#include "base/memory_limit.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <array>
#include <cinttypes>
#include <cstdio>

#include "base/error.h"

namespace lockstep {
namespace {

struct Room {
  uint64_t bytes = 0;
  const char* owner = nullptr;
};

Room room() {
  struct sysinfo machine {};
  const uint64_t installed = ::sysinfo(&machine) == 0
                                 ? (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit
                                 : UINT64_MAX;
  const uint64_t allowed = address_space_limit().value_or(UINT64_MAX);
  return allowed < installed ? Room{allowed, "ulimit -v allows"} : Room{installed, "this machine has"};
}

}  // namespace

const char* OutOfMemory::what() const noexcept {
  // There may be no room for a string.
  thread_local std::array<char, 64> text;
  const auto [bytes, owner] = room();
  std::snprintf(text.data(), text.size(), "out of memory: %s %" PRIu64 " MiB", owner, bytes >> 20);
  return text.data();
}

std::optional<uint64_t> address_space_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

void require_memory(uint64_t bytes, std::string_view what) {
  if (bytes < 1 << 24) return;  // Not worth two system calls.
  const auto [most, owner] = room();
  if (bytes >= most)
    fail<Unsupported>("{} needs {} MiB of memory, and {} {} MiB", what, bytes >> 20, owner, most >> 20);
}

void respect_memory_limit() {
  std::set_new_handler([] { throw OutOfMemory(); });
  // The C library would set 64 MiB of addresses aside for each thread.
  if (address_space_limit()) ::mallopt(M_ARENA_MAX, 2);
}

}  // namespace lockstep
