#pragma once

// What this system calls the libraries and programs that Lockstep loads. Lists start with the preferred name.

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::library_names {

/// With its dot.
extern const char* const extension;
extern const char* const cuda_driver;
/// Whether a driver's file, with links resolved, is named as NVIDIA's installer names it.
bool is_installed_by_nvidia(const std::filesystem::path& library);

/// Names for the system's search, and paths in ROCm's folder.
std::vector<std::string> hip_runtime();
std::vector<std::string> hiprtc();
std::vector<std::string> comgr();
std::vector<std::string> nvrtc();
std::string nvrtc_builtins(int major, int minor);

/// Where an SDK's libraries may be: under the folder that its variable names, in `preferred`, on the system's
/// search path, for which an empty path stands, and in its usual place.
std::vector<std::filesystem::path> rocm_folders(std::vector<std::filesystem::path> preferred);
std::vector<std::filesystem::path> cuda_folders(std::vector<std::filesystem::path> preferred);

/// The interpreters to try, as a list like PATH.
extern const char* const python_programs;
/// Python source that sets `name` to the file name of the running interpreter's library, and `folders` to
/// the places where that may lie.
extern const char* const python_search;

}  // namespace lockstep::library_names
