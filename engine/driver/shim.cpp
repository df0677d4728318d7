#include "engine/driver/shim.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/child_process.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/shared_library.h"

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
  return switches;
}

/// What follows `before`, up to `after` or the end. Empty if there is no `before`.
std::string between(std::string_view line, std::string_view before, std::string_view after) {
  const size_t start = line.find(before);
  if (start == std::string_view::npos) return "";
  line.remove_prefix(start + before.size());
  return std::string(line.substr(0, line.find(after)));
}

}  // namespace

Shim::Shim(const Settings& settings)
    : library_(settings.library),
      switches_(list_switches(settings)),
      user_wants_log_(std::getenv(log_switch) != nullptr) {
  set_environment_variable(log_switch, "1");
  if (!settings.handed_over.empty()) set_environment_variable(folder_switch, settings.handed_over.string());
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

void Shim::read_log() {
  launched_natively_.clear();
  std::istringstream lines(log_.take());
  for (std::string line; std::getline(lines, line);) {
    if (!read_line(line) || user_wants_log_) log_.pass_on(line + '\n');
  }
}

bool Shim::read_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::string kernel = between(line, " kernel=\"", "\"");
  if (line.starts_with("[d4r-launch] ")) {
    launched_natively_.try_emplace(kernel, true).first->second &= between(line, " backend=", " ") == "native";
    return true;
  }
  if (line.starts_with("[d4r-native] miss ")) {
    misses_[kernel] = between(line, " reason=", " fallback=");
    return true;
  }
  if (const std::string file = between(line, "[d4r-native] failed to load ", "\n"); !file.empty())
    misses_[std::filesystem::path(file).stem().string()] = "its code object failed to load";
  return false;
}

void Shim::report_launch(const std::string& kernel, LaunchReport& report) {
  read_log();
  if (!launched_natively_.contains(kernel)) return;
  report.native = launched_natively_.at(kernel);
  if (!*report.native && misses_.contains(kernel)) report.fallback = misses_.at(kernel);
}

}  // namespace lockstep::engine::driver
