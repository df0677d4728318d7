#include "base/os/library_names.h"

#include <algorithm>

#include "base/os/this_process.h"
#include "base/parse.h"

namespace lockstep::library_names {
namespace {

std::vector<std::string> paths_in(const std::filesystem::path& folder, std::vector<std::string> names) {
  for (std::string& name : names) name = (folder / name).string();
  return names;
}

}  // namespace

const char* const extension = linux_extension;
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

const char* const hip_runtime_advice = "";

std::vector<std::string> hip_runtime_for(const std::string& /*library*/) {
  return {};
}

std::vector<std::string> hiprtc(const std::filesystem::path& folder) {
  return paths_in(folder, {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"});
}

std::vector<std::string> nvrtc(const std::filesystem::path& folder) {
  return paths_in(folder, {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"});
}

std::vector<std::string> comgr(const std::filesystem::path& hiprtc_file) {
  return paths_in(hiprtc_file.parent_path(), {"libamd_comgr.so.3", "libamd_comgr.so.2"});
}

std::string nvrtc_builtins(int major, int minor) {
  return "libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor);
}

std::vector<std::filesystem::path> rocm_folders(std::vector<std::filesystem::path> preferred) {
  if (const std::string root = environment_variable("ROCM_PATH"); !root.empty())
    preferred.insert(preferred.begin(), root + "/lib");
  preferred.insert(preferred.end(), {"", "/opt/rocm/lib"});
  return preferred;
}

std::vector<std::filesystem::path> cuda_folders(std::vector<std::filesystem::path> preferred) {
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME"}) {
    if (const std::string root = environment_variable(variable); !root.empty())
      preferred.insert(preferred.begin(), {root + "/lib64", root + "/lib"});
  }
  preferred.insert(preferred.end(), {"", "/usr/local/cuda/lib64", "/opt/cuda/lib64"});
  // A toolkit may also be known only by its compiler, as in a conda environment.
  for (const std::filesystem::path folder : split(environment_variable("PATH"), ':')) {
    std::error_code missing;
    const std::filesystem::path nvcc = canonical(folder / "nvcc", missing);
    if (missing || folder.is_relative()) continue;
    for (const char* name : {"lib64", "lib"}) preferred.push_back(nvcc.parent_path().parent_path() / name);
  }
  return preferred;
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
