#include "base/os/library_names.h"

#include <algorithm>

#include "base/os/this_process.h"

namespace lockstep::library_names {

const char* const extension = ".so";
const char* const cuda_driver = "libcuda.so.1";

/// NVIDIA names the file after the driver's release, as in libcuda.so.580.178.04, except under WSL.
bool is_installed_by_nvidia(const std::filesystem::path& library) {
  if (library.string().starts_with("/usr/lib/wsl/")) return true;
  constexpr std::string_view prefix = "libcuda.so.";
  const std::string name = library.filename().string();
  if (!name.starts_with(prefix)) return false;
  const std::string release = name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size());
  return release.size() >= 3 && std::ranges::all_of(release, [](char c) { return c >= '0' && c <= '9'; });
}

std::vector<std::string> hip_runtime() {
  // ROCm installs itself outside the loader's search path.
  const std::string root = environment_variable("ROCM_PATH");
  const std::string folder = (root.empty() ? "/opt/rocm" : root) + "/lib/";
  return {"libamdhip64.so.7", "libamdhip64.so.6", folder + "libamdhip64.so.7", folder + "libamdhip64.so.6",
          "libamdhip64.so"};
}

std::vector<std::string> hiprtc() {
  return {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"};
}

std::vector<std::string> comgr() {
  return {"libamd_comgr.so.3", "libamd_comgr.so.2"};
}

const char* const python_programs = "python3:/usr/bin/python3";
const char* const python_search = R"(
import os, sys, sysconfig
setting = lambda name: sysconfig.get_config_var(name) or ""
name = "libpython%s.so.1.0" % setting("LDVERSION")
folders = [os.path.join(sys.base_prefix, "lib"), setting("LIBDIR"),
           os.path.join(setting("LIBDIR"), setting("MULTIARCH"))]
)";

}  // namespace lockstep::library_names
