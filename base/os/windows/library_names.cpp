#include "base/os/library_names.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <span>

#include "base/os/this_process.h"
#include "base/parse.h"

namespace lockstep::library_names {
namespace {

namespace fs = std::filesystem;

using Folders = std::vector<fs::path>;

constexpr std::array runtime_names{"amdhip64_7.dll", "amdhip64_6.dll"};

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// Empty if `text` is empty or not UTF-8. `set NAME="..."` leaves its quotes in a variable, and the HIP
/// SDK ends HIP_PATH with a backslash.
fs::path to_folder(std::string text) try {
  std::erase(text, '"');
  const fs::path folder = fs::path(text).lexically_normal();
  return folder.has_filename() ? folder : folder.parent_path();
} catch (const fs::filesystem_error&) {
  return {};
}

/// Empty if the variable is not set.
fs::path folder_named_by(const char* variable) {
  const fs::path folder = to_folder(environment_variable(variable));
  std::error_code ignored;
  return folder.empty() ? folder : absolute(folder, ignored);
}

bool is_in_windows_folder(const fs::path& path) {
  const fs::path windows = folder_named_by("SystemRoot");
  return !windows.empty() &&
         lower_case(path.generic_string() + '/').starts_with(lower_case(windows.generic_string() + '/'));
}

/// Without Windows' own, which usually come first and would put the display driver's runtime before an SDK's.
Folders folders_on_path() {
  Folders folders;
  for (const std::string& entry : split(environment_variable("PATH"), ';')) {
    const fs::path folder = to_folder(entry);
    if (folder.is_absolute() && !is_in_windows_folder(folder)) folders.push_back(folder);
  }
  return folders;
}

/// The entries of `folder` whose names, in lower case, are `wanted`. A folder that cannot be read has none.
std::vector<fs::path> list(const fs::path& folder, const std::function<bool(const std::string&)>& wanted) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::wstring wide = entry->path().filename().native();
    if (std::ranges::any_of(wide, [](wchar_t c) { return c > 127; })) continue;
    if (wanted(lower_case({wide.begin(), wide.end()}))) found.push_back(entry->path());
  }
  return found;
}

/// The DLLs in `folder` that are named `stem` and HIP's version, newest first. The major and the minor
/// version take two digits each: hiprtc0604.dll is of HIP 6.4.
std::vector<std::string> list_versions(const fs::path& folder, const std::string& stem) {
  std::vector<std::string> paths;
  const auto is_version = [&](const std::string& name) {
    return name.size() == stem.size() + 8 && name.starts_with(stem) && name.ends_with(".dll") &&
           name.find_first_not_of("0123456789", stem.size()) == stem.size() + 4;
  };
  for (const fs::path& file : list(folder, is_version)) paths.push_back(file.string());
  std::ranges::sort(paths, std::greater(), lower_case);
  return paths;
}

void add_if_present(std::vector<std::string>& paths, const fs::path& file) {
  if (std::error_code missing; exists(file, missing)) paths.push_back(file.string());
}

/// Where TheRock's wheels put their DLLs, if `root` is a Python installation, an environment, or the folder
/// that the wheels were installed into.
void add_wheel_folders(Folders& folders, const fs::path& root) {
  for (const fs::path& packages : {root, root / "Lib" / "site-packages", root / "site-packages"})
    folders.push_back(packages / "_rocm_sdk_core" / "bin");
}

/// The folders that the environment points to. Most of them do not exist.
Folders chosen_rocm_folders() {
  Folders folders;
  for (const char* variable : {"HIP_PATH", "ROCM_PATH"}) {
    const fs::path root = folder_named_by(variable);
    if (root.empty()) continue;
    folders.insert(folders.end(), {root / "bin", root});
    add_wheel_folders(folders, root);
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const fs::path root = folder_named_by(variable); !root.empty()) add_wheel_folders(folders, root);
  }
  for (const fs::path& folder : folders_on_path()) {
    folders.push_back(folder);
    const bool holds_scripts = lower_case(folder.filename().string()) == "scripts";
    add_wheel_folders(folders, holds_scripts ? folder.parent_path() : folder);
  }
  return folders;
}

/// Those of the HIP SDK's installer, such as C:\Program Files\AMD\ROCm\7.2\bin, newest first.
Folders installed_rocm_folders() {
  const fs::path programs = folder_named_by("ProgramFiles");
  if (programs.empty()) return {};
  Folders folders = list(programs / "AMD" / "ROCm", [](const std::string& name) { return name[0] != '.'; });
  std::ranges::sort(folders, std::greater(), [](const fs::path& folder) {
    std::vector<int> version;
    for (const std::string& part : split(folder.filename().string(), '.'))
      version.push_back(parse_number<int>(part).value_or(0));
    return version;
  });
  for (fs::path& folder : folders) folder /= "bin";
  return folders;
}

/// Those of `names` that `folder` has, or all of them for the system's search.
void add_names(std::vector<std::string>& paths, const fs::path& folder, std::span<const char* const> names) {
  for (const char* name : names) {
    if (folder.empty()) {
      paths.emplace_back(name);
    } else {
      add_if_present(paths, folder / name);
    }
  }
}

}  // namespace

const char* const extension = windows_extension;
const char* const cuda_driver = "nvcuda.dll";

/// NVIDIA installs into System32 and the driver store under it; a shim stays in a folder of its own.
bool is_installed_by_nvidia(const fs::path& library) {
  return lower_case(library.filename().string()).starts_with("nvcuda") && is_in_windows_folder(library);
}

std::vector<std::string> hip_runtime() {
  std::vector<std::string> paths;
  for (const fs::path& folder : rocm_folders({})) add_names(paths, folder, runtime_names);
  return paths;
}

const char* const hip_runtime_advice =
    "; install AMD's driver, or set HIP_PATH to the folder of the HIP SDK or of TheRock";

/// ZLUDA loads HIP at its first call. It takes a runtime that is in the process already, and otherwise what
/// the system's search finds, which is the display driver's whatever HIP_PATH says.
std::vector<std::string> hip_runtime_for(const std::string& library) {
  std::error_code ignored;
  const fs::path file = absolute(fs::path(library), ignored).lexically_normal();
  if (is_installed_by_nvidia(file)) return {};
  std::vector<std::string> paths;
  if (fs::path(library).has_parent_path()) add_names(paths, file.parent_path(), runtime_names);
  std::ranges::move(hip_runtime(), std::back_inserter(paths));
  return paths;
}

/// The name changes with each minor version, so the system cannot be asked for it. Its folders are listed.
std::vector<std::string> hiprtc(const fs::path& folder) {
  if (!folder.empty()) return list_versions(folder, "hiprtc");
  std::vector<std::string> paths = list_versions(program_path().parent_path(), "hiprtc");
  if (const fs::path windows = folder_named_by("SystemRoot"); !windows.empty())
    std::ranges::move(list_versions(windows / "System32", "hiprtc"), std::back_inserter(paths));
  return paths;
}

/// All minor versions of CUDA share the name of the first.
std::vector<std::string> nvrtc(const fs::path& folder) {
  std::vector<std::string> paths;
  add_names(paths, folder, std::array{"nvrtc64_130_0.dll", "nvrtc64_120_0.dll"});
  return paths;
}

/// The HIP SDK gives comgr hiprtc's version. TheRock and the display driver give it its own, or none.
std::vector<std::string> comgr(const fs::path& hiprtc_file) {
  const std::string name = lower_case(hiprtc_file.filename().string());
  std::vector<std::string> paths;
  if (constexpr std::string_view stem = "hiprtc"; name.starts_with(stem))
    add_if_present(paths, hiprtc_file.parent_path() / ("amd_comgr" + name.substr(stem.size())));
  for (const char* other : {"amd_comgr.dll", "amd_comgr_3.dll", "amd_comgr_2.dll"})
    add_if_present(paths, hiprtc_file.parent_path() / other);
  return paths;
}

std::string nvrtc_builtins(int major, int minor) {
  return "nvrtc-builtins64_" + std::to_string(major) + std::to_string(minor) + ".dll";
}

Folders rocm_folders(Folders preferred) {
  Folders folders = chosen_rocm_folders();
  std::ranges::move(preferred, std::back_inserter(folders));
  folders.emplace_back();
  std::ranges::move(installed_rocm_folders(), std::back_inserter(folders));
  return folders;
}

/// CUDA 13 has its DLLs in bin\x64, and CUDA 12 in bin.
Folders cuda_folders(Folders preferred) {
  Folders folders;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME"}) {
    if (const fs::path root = folder_named_by(variable); !root.empty())
      folders.insert(folders.end(), {root / "bin" / "x64", root / "bin"});
  }
  std::ranges::move(preferred, std::back_inserter(folders));
  for (const fs::path& folder : folders_on_path()) folders.insert(folders.end(), {folder, folder / "x64"});
  folders.emplace_back();
  return folders;
}

}  // namespace lockstep::library_names
