#include "capture/recorder/origin.h"

#include <algorithm>

namespace lockstep::capture {
namespace {

/// NVIDIA names the file after the driver's release, as in libcuda.so.580.178.04, except under WSL.
bool is_installed_by_nvidia(const std::filesystem::path& library) {
  if (library.string().starts_with("/usr/lib/wsl/")) return true;
  constexpr std::string_view prefix = "libcuda.so.";
  const std::string name = library.filename().string();
  if (!name.starts_with(prefix)) return false;
  const std::string release = name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size());
  return release.size() >= 3 && std::ranges::all_of(release, [](char c) { return c >= '0' && c <= '9'; });
}

}  // namespace

trace::Origin origin_of(const std::filesystem::path& library, const std::string& device_name) {
  if (device_name == "Lockstep CPU") return trace::Origin::cpu;
  const bool translated = device_name.find("ZLUDA") != std::string::npos;
  return is_installed_by_nvidia(library) && !translated ? trace::Origin::nvidia : trace::Origin::other;
}

}  // namespace lockstep::capture
