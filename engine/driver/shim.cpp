#include "engine/driver/shim.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/file.h"
#include "base/hash.h"
#include "base/os/child_process.h"
#include "base/os/shared_library.h"
#include "base/parse.h"
#include "base/secrets.h"

namespace lockstep::engine::driver {
namespace {

constexpr const char* folder_switch = "D4R_ZLUDA_NATIVE_DIR";
constexpr const char* log_switch = "D4R_ZLUDA_VERBOSE";

/// The user's, less the one that we replace.
std::vector<std::string> list_switches(const Settings& settings) {
  std::vector<std::string> switches = current_environment();
  std::erase_if(switches, [&](const std::string& variable) {
    if (!settings.handed_over.empty() && variable.starts_with(std::string(folder_switch) + '=')) return true;
    return std::ranges::none_of(std::array{"CUDA_", "D4R_", "HIP_", "HSA_", "ROCR_", "ZLUDA_"},
                                [&](const char* prefix) { return variable.starts_with(prefix); });
  });
  std::ranges::sort(switches);
  return without_secrets(switches);
}

}  // namespace

Shim::Shim(const Settings& settings)
    : library_(settings.library),
      switches_(list_switches(settings)),
      folder_(settings.handed_over),
      replaceable_(settings.handed_over_kernels),
      user_wants_log_(std::getenv(log_switch) != nullptr) {
  show_folder(false);
}

Shim::~Shim() {
  read_log();
}

// Every build of ZLUDA claims the same few CUDA versions, so only its bytes tell one from another.
void Shim::describe(Description& description) const {
  if (version_.empty()) {
    const std::string path = SharedLibrary(library_).path();
    version_ = fmt::format("{} (XXH128 {})", path, to_string(hash128(read_file(path))));
  }
  description.library = version_;
  description.switches = switches_;
}

// The library reads the switch at each lookup, and keeps it out of the key of its compile cache. It is never
// removed, since the library's threads may be reading the environment.
void Shim::show_folder(bool shown) const {
  if (!folder_.empty())
    set_environment_variable(folder_switch, (shown ? folder_ : folder_ / "none").string());
}

void Shim::load_module(const std::function<void()>& load) {
  show_folder(true);
  load();
  show_folder(false);
  read_log();
}

LaunchReport Shim::look_up(const trace::Kernel& kernel, const std::function<void()>& find) {
  read_log();
  const bool is_replaceable = replaceable_.contains(kernel.id);
  show_folder(is_replaceable);
  find();
  show_folder(false);
  LaunchReport report;
  for (const std::string& line : read_log()) {
    if (line.starts_with(fmt::format("[d4r-native] \"{}\" -> ", kernel.name))) return {.native = true};
    if (!line.starts_with("[d4r-native] ") || report.native) continue;
    report.native = false;
    report.fallback = line.starts_with("[d4r-native] miss ") ? between(line, " reason=", " fallback=")
                                                             : between(line, "] ", "\n");
    const std::string prefix = (folder_ / "").string();
    if (const size_t at = report.fallback.find(prefix); at != std::string::npos)
      report.fallback.erase(at, prefix.size());
  }
  // Only a library that stays silent is asked to log its launches: on d4r's Linux build, which never is, the
  // switch would change the key of the compile cache.
  if (is_replaceable && !report.native && !user_wants_log_) set_environment_variable(log_switch, "1");
  return report;
}

void Shim::report_launch(const std::string& kernel, LaunchReport& report) {
  for (const std::string& line : read_log()) {
    if (line.starts_with(fmt::format("[d4r-launch] kernel=\"{}\" ", kernel)))
      report.native = report.native.value_or(true) && between(line, " backend=", " ") == "native";
  }
}

std::vector<std::string> Shim::read_log() {
  std::vector<std::string> ours;
  std::istringstream lines(log_.take());
  for (std::string line; std::getline(lines, line);) {
    const bool is_ours = line.starts_with("[d4r-native] ") || line.starts_with("[d4r-launch] ");
    if (!is_ours || user_wants_log_) log_.pass_on(line + '\n');
    if (line.ends_with('\r')) line.pop_back();
    if (is_ours) ours.push_back(std::move(line));
  }
  return ours;
}

}  // namespace lockstep::engine::driver
