#pragma once

// What this system calls the libraries and programs that Lockstep loads. Lists start with the preferred name.

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::library_names {

// A folder of ports may be shared, so each system knows both.
inline constexpr const char* linux_extension = ".so";
inline constexpr const char* windows_extension = ".dll";
/// This system's.
extern const char* const extension;
extern const char* const cuda_driver;
/// Whether a driver's file, with links resolved, is named as NVIDIA's installer names it.
bool is_installed_by_nvidia(const std::filesystem::path& library);

/// Names for the system's search, and paths in ROCm's folders.
std::vector<std::string> hip_runtime();
/// What to add to an error when no HIP runtime is found. It may be empty.
extern const char* const hip_runtime_advice;
/// HIP runtimes, of which the first that loads must be in the process before the CUDA driver `library`
/// starts, in case that is a shim. Empty where a shim finds the user's runtime by itself.
std::vector<std::string> hip_runtime_for(const std::string& library);

/// The paths to try in `folder`. An empty folder stands for the system's search.
std::vector<std::string> hiprtc(const std::filesystem::path& folder);
std::vector<std::string> nvrtc(const std::filesystem::path& folder);
/// The paths to try for the compiler behind the hiprtc in that file.
std::vector<std::string> comgr(const std::filesystem::path& hiprtc_file);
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
