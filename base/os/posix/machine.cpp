#include "base/os/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <thread>

namespace lockstep {

std::string system_name() {
  utsname name{};
  ::uname(&name);
  return std::string(name.sysname) + '-' + name.release + '-' + name.machine;
}

uint64_t installed_memory() {
  struct sysinfo machine {};
  if (::sysinfo(&machine) != 0) return UINT64_MAX;
  return (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
}

std::optional<uint64_t> address_space_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

void economize_address_space() {
  ::mallopt(M_ARENA_MAX, 2);  // Each arena takes 64 MiB of addresses.
}

const bool system_ends_launches = false;

unsigned allowed_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT(&allowed);
}

}  // namespace lockstep
