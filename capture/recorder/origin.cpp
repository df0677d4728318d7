#include "capture/recorder/origin.h"

#include "base/os/library_names.h"

namespace lockstep::capture {

trace::Origin origin_of(const std::filesystem::path& library, const std::string& device_name) {
  if (device_name == "Lockstep CPU") return trace::Origin::cpu;
  const bool translated = device_name.find("ZLUDA") != std::string::npos;
  return library_names::is_installed_by_nvidia(library) && !translated ? trace::Origin::nvidia
                                                                       : trace::Origin::other;
}

}  // namespace lockstep::capture
