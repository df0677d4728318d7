#include "engine/hip/compiler.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/cache.h"
#include "base/error.h"
#include "base/os/library_names.h"
#include "base/os/this_process.h"
#include "engine/hip/includes.h"
#include "module/binary/code_object.h"

namespace lockstep::engine::hip {
namespace {

namespace fs = std::filesystem;
using Program = struct OpaqueProgram*;

/// hiprtc has what these declare built in, and does not find them.
constexpr std::array built_in_headers{"hip/hip_runtime.h", "hip/hip_fp16.h"};
/// Each can bring in headers from anywhere, whose changes the cache would miss.
constexpr std::array steering_variables{"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND",
                                        "AMD_COMGR_DRIVER_OPTIONS_APPEND", "CPATH", "CPLUS_INCLUDE_PATH"};
constexpr size_t most_errors_shown = 3;

SharedLibrary open_library(const fs::path& runtime_path) {
  std::vector<std::string> names;
  if (const std::string named = environment_variable("LOCKSTEP_HIPRTC"); !named.empty()) {
    names = {named};
  } else {
    for (const fs::path& folder : {runtime_path.parent_path(), fs::path()}) {
      for (const std::string& name : library_names::hiprtc()) names.push_back((folder / name).string());
    }
  }
  try {
    return SharedLibrary::first_of(names);
  } catch (const Unavailable& error) {
    fail<Unsupported>("no hiprtc to compile it with: {}", error.what());
  }
}

/// The arguments' types make the function's.
template <class... Arguments>
int call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(library.find(name));
  if (function == nullptr) fail<Unsupported>("{} is not hiprtc: it has no {}", library.path(), name);
  return function(arguments...);
}

/// hiprtc 6.3 crashes on a GPU that it does not know. The list is that of comgr, the compiler behind it; with
/// no comgr beside it, nothing is checked.
void require_known(const SharedLibrary& hiprtc, const std::string& target) try {
  const fs::path folder = fs::path(hiprtc.path()).parent_path();
  std::vector<std::string> names = library_names::comgr();
  for (std::string& name : names) name = (folder / name).string();
  const SharedLibrary comgr = SharedLibrary::first_of(names);
  const std::string chip = module::without_features(target);
  size_t count = 0;
  if (call(comgr, "amd_comgr_get_isa_count", &count) != 0) return;
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    if (call(comgr, "amd_comgr_get_isa_name", i, &name) == 0 && std::string_view(name).ends_with("-" + chip))
      return;
  }
  fail<Unsupported>("{} cannot compile for {}; a newer ROCm's may", hiprtc.path(), chip);
} catch (const Unavailable&) {
  return;
}

/// Asks for the size of a program's code or log, and then for that.
Bytes fetch(const SharedLibrary& library, const std::string& getter, Program program) {
  size_t size = 0;
  if (call(library, (getter + "Size").c_str(), program, &size) != 0 || size == 0) return {};
  Bytes bytes(size + 1);
  if (call(library, getter.c_str(), program, reinterpret_cast<char*>(bytes.data())) != 0) return {};
  bytes.pop_back();
  return bytes;
}

/// On one line.
std::string first_errors(std::string_view log) {
  std::istringstream lines{std::string(log.substr(0, log.find('\0')))};
  std::string errors;
  size_t count = 0;
  for (std::string line; count < most_errors_shown && std::getline(lines, line);) {
    if (line.find("error: ") != std::string::npos) errors += (count++ == 0 ? ": " : "; ") + line;
  }
  return errors;
}

/// Makes diagnostics name the user's file and not the compiler's copy.
std::string with_file_name(const fs::path& path, std::string_view source) {
  std::string name = path.filename().string();
  std::erase_if(name, [](char c) { return c == '"' || c == '\\' || c == '\n'; });
  return fmt::format("#line 1 \"{}\"\n{}", name, source);
}

}  // namespace

Compiler::Compiler(const fs::path& runtime_path) : library_(open_library(runtime_path)) {}

Bytes Compiler::compile(const fs::path& path, std::string_view source, const std::string& target) const {
  if (source.find('\0') != std::string_view::npos) fail<Unsupported>("it is not text");
  const fs::path folder = fs::absolute(path).parent_path();
  const std::string text = with_file_name(path, source);
  const std::vector<std::string> options{"--offload-arch=" + target, "-O3", "-std=c++17",
                                         "-I" + folder.string()};
  const std::optional<Hash> includes = hash_includes(text, folder);
  const auto is_set = [](const char* name) { return !environment_variable(name).empty(); };
  if (!includes || std::ranges::any_of(steering_variables, is_set)) return run(text, target, options);

  std::string inputs = identity() + to_string(*includes);
  for (const std::string& option : options) inputs += option + '\0';
  const Hash key = hash128(as_bytes(inputs + text));
  const Cache cache("hip");
  if (std::optional<Bytes> cached = cache.find(key)) return std::move(*cached);
  Bytes code = run(text, target, options);
  // A header may have been saved while the compiler ran.
  if (hash_includes(text, folder) == includes) cache.keep(key, code);
  return code;
}

Bytes Compiler::run(const std::string& source, const std::string& target,
                    const std::vector<std::string>& options) const {
  require_known(library_, target);
  const std::vector<const char*> empty(built_in_headers.size(), "\n");
  Program program = nullptr;
  if (const int result = call(library_, "hiprtcCreateProgram", &program, source.c_str(), "native.hip",
                              static_cast<int>(empty.size()), empty.data(), built_in_headers.data())) {
    fail<Unsupported>("hiprtcCreateProgram failed with {}", result);
  }
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  const int result =
      call(library_, "hiprtcCompileProgram", program, static_cast<int>(words.size()), words.data());
  Bytes output = fetch(library_, result == 0 ? "hiprtcGetCode" : "hiprtcGetProgramLog", program);
  call(library_, "hiprtcDestroyProgram", &program);
  if (result != 0) fail<Unsupported>("hiprtc failed with {}{}", result, first_errors(as_text(output)));
  if (output.empty()) fail<Unsupported>("hiprtc made no code");
  return output;
}

std::string Compiler::identity() const {
  int major = 0;
  int minor = 0;
  call(library_, "hiprtcVersion", &major, &minor);
  std::error_code error;
  const fs::path file = fs::canonical(library_.path(), error);
  return fmt::format("{}.{} {} {} {}", major, minor, file.string(), fs::file_size(file, error),
                     fs::last_write_time(file, error).time_since_epoch().count());
}

}  // namespace lockstep::engine::hip
