#include "capture/auditor/interposition.h"

#include <cstdlib>

#include "base/error.h"
#include "base/file.h"
#include "base/os/child_process.h"
#include "base/os/shared_library.h"
#include "base/os/this_process.h"
#include "capture/auditor/interface.h"
#include "capture/recorder/record.h"

namespace lockstep::capture {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libcuda.so.1";
constexpr const char* auditor_name = "auditor.so";
constexpr const char* nvtx_variable = "NVTX_INJECTION64_PATH";
constexpr const char* cupy_cache_variable = "CUPY_CACHE_IN_MEMORY";

fs::path find_folder() {
  fs::path folder = support_folder() / "interposer";
  for (const char* name : {library_name, auditor_name}) {
    if (!fs::exists(folder / name)) fail<Unavailable>("{} is missing", (folder / name).string());
  }
  if (folder.string().find_first_of(":;") != std::string::npos) {
    fail("{} cannot be put on the library path: its name holds a separator", folder.string());
  }
  // glibc passes over a longer entry of LD_AUDIT without a word.
  constexpr size_t longest = 254;
  if (const std::string auditor = folder / auditor_name; auditor.size() > longest)
    fail("the loader takes no path of over {} bytes for {}: move Lockstep", longest, auditor);
  return folder;
}

fs::path find_driver(const std::string& choice, const fs::path& folder) {
  std::string name = library_name;
  if (choice == "cpu") {
    name = cpu_driver_library();
  } else if (!choice.empty()) {
    name = fs::absolute(fs::is_directory(choice) ? fs::path(choice) / library_name : fs::path(choice));
  }
  try {
    const SharedLibrary library(name);
    fs::path path = fs::canonical(library.path());
    if (library.find("cuInit") == nullptr) fail("{} has no cuInit", path.string());
    if (fs::equivalent(path, folder / library_name)) fail("{} is Lockstep's interposer", path.string());
    return path;
  } catch (const Error& error) {
    fail<Unavailable>("no CUDA driver: {}", error.what());
  }
}

std::string join(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : ":") + second;
}

}  // namespace

Interposition::Interposition(const std::string& choice)
    : folder_(find_folder()), driver_(find_driver(choice, folder_)), is_named_(!choice.empty()) {}

std::vector<std::string> Interposition::environment(const std::string& lobby) const {
  std::vector<std::string> environment = current_environment();
  const auto set = [&](const std::string& name, const std::string& value) {
    std::erase_if(environment, [&](const std::string& variable) { return variable.starts_with(name + "="); });
    environment.push_back(name + "=" + value);
  };
  // Last, so that it sees each name as the user's own auditors have left it.
  set("LD_AUDIT", join(environment_variable("LD_AUDIT"), folder_ / auditor_name));
  // glibc's default and 4 KiB, which is enough for jemalloc. A later setting, the user's, overrides it.
  set("GLIBC_TUNABLES", join(LOCKSTEP_TLS_TUNABLE "4608", environment_variable("GLIBC_TUNABLES")));
  // For a process that drops LD_AUDIT, and for tools that search this path themselves.
  set("LD_LIBRARY_PATH", join(folder_, environment_variable("LD_LIBRARY_PATH")));
  // NVTX takes one tool, and the user's own comes first.
  if (std::getenv(nvtx_variable) == nullptr) set(nvtx_variable, folder_ / library_name);
  // A cubin from CuPy's cache was compiled without the auditor, and so holds no PTX.
  if (std::getenv(cupy_cache_variable) == nullptr) set(cupy_cache_variable, "1");
  // The loader hands out a loaded library for the name that loaded it, without asking the auditor. So the
  // interposer must load the driver by a name that the program will not use.
  set(LOCKSTEP_DRIVER_VARIABLE, driver_.parent_path() / "././." / driver_.filename());
  set(LOCKSTEP_REPLACE_VARIABLE, is_named_ ? "1" : "0");
  set(LOCKSTEP_INTERPOSER_VARIABLE, folder_ / library_name);
  set(LOCKSTEP_CHANNEL_VARIABLE, lobby);
  return environment;
}

}  // namespace lockstep::capture
