#include "base/memory_limit.h"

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
  const uint64_t installed = installed_memory();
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

void require_memory(uint64_t bytes, std::string_view what) {
  if (bytes < 1 << 24) return;  // Not worth two system calls.
  const auto [most, owner] = room();
  if (bytes >= most)
    fail<Unsupported>("{} needs {} MiB of memory, and {} {} MiB", what, bytes >> 20, owner, most >> 20);
}

void respect_memory_limit() {
  std::set_new_handler([] { throw OutOfMemory(); });
  if (address_space_limit()) economize_address_space();
}

}  // namespace lockstep
