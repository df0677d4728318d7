#include "base/os/machine.h"

#include <fmt/core.h>

#include <bit>
#include <thread>

#include "base/os/windows/system.h"

namespace lockstep {

using namespace windows;

std::string system_name() {
  OSVERSIONINFOW version{sizeof version};
  function_of<LONG(OSVERSIONINFOW*)>(L"ntdll.dll", "RtlGetVersion")(&version);
  const auto wine = function_of<const char*()>(L"ntdll.dll", "wine_get_version");
  return fmt::format("Windows-{}.{}.{}{}", version.dwMajorVersion, version.dwMinorVersion,
                     version.dwBuildNumber, wine != nullptr ? fmt::format(" (Wine {})", wine()) : "");
}

uint64_t installed_memory() {
  MEMORYSTATUSEX status{sizeof status};
  return ::GlobalMemoryStatusEx(&status) != 0 ? status.ullTotalPageFile : UINT64_MAX;
}

std::optional<uint64_t> address_space_limit() {
  return std::nullopt;
}

void economize_address_space() {}

const bool system_ends_launches = true;

unsigned allowed_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  return allowed != 0 ? std::popcount(allowed) : std::thread::hardware_concurrency();
}

}  // namespace lockstep
