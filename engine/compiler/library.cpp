#include "engine/compiler/library.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "base/error.h"
#include "base/os/library_names.h"
#include "base/os/this_process.h"
#include "base/parse.h"
#include "module/binary/code_object.h"

namespace lockstep::engine::compiler {
namespace {

namespace fs = std::filesystem;

/// The newest architecture of which the cpu engine runs everything.
constexpr int cpu_architecture = 89;

/// Where ci/setup installs an SDK, if the program runs from a checkout's build folder.
std::vector<fs::path> installed_by_setup(const char* sdk) {
  const fs::path build = program_path().parent_path().parent_path();
  if (std::error_code missing; !exists(build / "CMakeCache.txt", missing)) return {};
  return {build / "tools" / sdk / "lib", build.parent_path() / "build/tools" / sdk / "lib"};
}

/// The library that `variable` names, or else the first that `paths_in` gives for any of `folders`.
SharedLibrary open(const char* title, const char* variable, const std::vector<fs::path>& folders,
                   std::vector<std::string> (*paths_in)(const fs::path&), const char* remedy) {
  std::vector<std::string> paths;
  for (const fs::path& folder : folders) std::ranges::move(paths_in(folder), std::back_inserter(paths));
  if (const std::string named = environment_variable(variable); !named.empty()) paths = {named};
  if (paths.empty())
    fail<Unavailable>("no {} to compile it with; {}, or name the library in {}", title, remedy, variable);
  try {
    return SharedLibrary::first_of(paths);
  } catch (const Unavailable& error) {
    fail<Unavailable>("no {} to compile it with ({}); {}, or name the library in {}", title, error.what(),
                      remedy, variable);
  }
}

template <class Items, class Text>
std::vector<const char*> pointers_to(const Items& items, Text text) {
  std::vector<const char*> pointers;
  pointers.reserve(items.size());
  for (const auto& item : items) pointers.push_back(std::invoke(text, item).c_str());
  return pointers;
}

}  // namespace

Library Library::hiprtc(const fs::path& runtime_path) {
  // Code for a runtime comes from that runtime's compiler, and not from the one that the tests use.
  std::vector<fs::path> folders =
      library_names::rocm_folders(runtime_path.empty() ? installed_by_setup("hip") : std::vector<fs::path>());
  if (runtime_path.has_parent_path()) folders.insert(folders.begin(), runtime_path.parent_path());
  return {open("hiprtc", "LOCKSTEP_HIPRTC", folders, library_names::hiprtc, "install ROCm 6 or 7"), "hiprtc"};
}

Library Library::nvrtc() {
  const Library found(open("NVRTC", "LOCKSTEP_NVRTC", library_names::cuda_folders(installed_by_setup("cuda")),
                           library_names::nvrtc, "install CUDA 12 or 13"),
                      "nvrtc");
  // It loads its second half by name, and not every build of it looks in its own folder.
  const auto [major, minor] = found.version();
  const fs::path builtins =
      fs::path(found.library_.path()).replace_filename(library_names::nvrtc_builtins(major, minor));
  if (std::error_code missing; exists(builtins, missing)) static_cast<void>(SharedLibrary(builtins.string()));
  return found;
}

/// The arguments' types make the function's.
template <class... Arguments>
int Library::call(const std::string& name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(library_.find((prefix_ + name).c_str()));
  if (function == nullptr)
    fail<Unavailable>("{} is not {}: it has no {}{}", library_.path(), prefix_, prefix_, name);
  return function(arguments...);
}

std::pair<int, int> Library::version() const {
  int major = 0;
  int minor = 0;
  call("Version", &major, &minor);
  return {major, minor};
}

std::vector<std::string> Library::target_options(const std::string& target) const {
  if (is_for_amd()) {
    require_amd_target(target);
    return {"--offload-arch=" + target};
  }
  std::vector<std::string> options{"-arch=" + virtual_architecture(target)};
  // For its own cache it would start whatever driver it finds.
  if (version() >= std::pair(12, 9)) options.emplace_back("-no-cache");
  return options;
}

/// hiprtc 6.3 crashes on a GPU that it does not know. The list is that of comgr, the compiler behind it; with
/// no comgr beside it, nothing is checked.
void Library::require_amd_target(const std::string& target) const {
  const std::vector<std::string> names = library_names::comgr(library_.path());
  if (names.empty()) return;
  const std::string chip = module::without_features(target);
  try {
    const Library comgr(SharedLibrary::first_of(names), "amd_comgr_");
    size_t count = 0;
    if (comgr.call("get_isa_count", &count) != 0) return;
    for (size_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      if (comgr.call("get_isa_name", i, &name) == 0 && std::string_view(name).ends_with("-" + chip)) return;
    }
  } catch (const Unavailable&) {
    return;
  }
  fail<Unavailable>("{} cannot compile for {}; a newer ROCm's may", library_.path(), chip);
}

/// A GPU runs the PTX of any earlier architecture, so one that NVRTC does not know gets the last before it.
std::string Library::virtual_architecture(const std::string& target) const {
  const std::string digits =
      target.starts_with("sm_") ? target.substr(3, target.find_first_of("af") - 3) : "";
  const int wanted = target.empty() ? cpu_architecture : parse_number<int>(digits).value_or(0);
  int count = 0;
  call("GetNumSupportedArchs", &count);
  std::vector<int> known(std::max(count, 0));
  call("GetSupportedArchs", known.data());
  int best = 0;
  for (const int number : known) best = number <= wanted ? std::max(best, number) : best;
  if (best == 0)
    fail<Unavailable>("{} cannot compile for {}; name another in LOCKSTEP_NVRTC", library_.path(), target);
  return fmt::format("compute_{}{}", best, best == wanted && target.ends_with('a') ? "a" : "");
}

/// Asks for the size of a program's code or log, and then for that.
Bytes Library::fetch(const std::string& getter, void* program) const {
  size_t size = 0;
  if (call(getter + "Size", program, &size) != 0 || size == 0) return {};
  Bytes bytes(size + 1);
  if (call(getter, program, reinterpret_cast<char*>(bytes.data())) != 0) return {};
  bytes.pop_back();
  return bytes;
}

Attempt Library::compile(const Program& program) const {
  const std::vector<const char*> texts = pointers_to(program.headers, &Header::text);
  const std::vector<const char*> names = pointers_to(program.headers, &Header::name);
  const std::vector<const char*> options = pointers_to(program.options, std::identity());
  void* handle = nullptr;
  if (const int result = call("CreateProgram", &handle, program.text.c_str(), "port.hip",
                              static_cast<int>(texts.size()), texts.data(), names.data())) {
    fail<Unavailable>("{}CreateProgram failed with {}", prefix_, result);
  }
  const int result = call("CompileProgram", handle, static_cast<int>(options.size()), options.data());
  Attempt attempt{.log = std::string(as_text(fetch("GetProgramLog", handle)))};
  if (result == 0) attempt.image = fetch(is_for_amd() ? "GetCode" : "GetPTX", handle);
  call("DestroyProgram", &handle);
  std::erase(attempt.log, '\0');
  if (!is_for_amd()) std::erase(attempt.image, 0);
  constexpr int nvrtc_has_no_builtins = 7;
  if (!is_for_amd() && result == nvrtc_has_no_builtins)
    fail<Unavailable>("{} lacks its builtins library, which belongs beside it", library_.path());
  return attempt;
}

std::string Library::identity() const {
  const auto [major, minor] = version();
  std::error_code error;
  const fs::path file = fs::canonical(library_.path(), error);
  return fmt::format("{}.{} {} {} {}", major, minor, file.string(), fs::file_size(file, error),
                     fs::last_write_time(file, error).time_since_epoch().count());
}

}  // namespace lockstep::engine::compiler
