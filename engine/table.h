#pragma once

// The engines, and what each can do. Code elsewhere asks this table and never compares an engine's name, so a
// new engine is a folder, a line in CMakeLists.txt and a row in table.cpp.

#include <memory>

#include "engine/common/device.h"
#include "engine/compiler/compiler.h"
#include "engine/engine.h"

namespace lockstep::engine {

struct Traits {
  /// Whether the user names a driver library with --library.
  enum class Library : uint8_t { optional, required, refused };

  std::string name;
  std::unique_ptr<Engine> (*create)(const Settings& settings) = nullptr;
  /// Runs nothing on a device. It may call `loaded` to say that its library is there, should no device be.
  std::vector<Device> (*list_devices)(const std::string& library,
                                      const std::function<void()>& loaded) = nullptr;
  Library library = Library::optional;
  /// The endings of the native kernels' files that it runs, the preferred first.
  std::vector<std::string_view> native_extensions;
  /// Compiles those of them that are source, for a device of that architecture. `library` is as in Settings.
  compiler::Compiled (*compile)(const compiler::Source& source, const std::string& architecture,
                                const std::string& library) = nullptr;
  /// Given the last words of its process, says how the library ended it over an error of its own, for which
  /// no step is to blame. Empty if it did not.
  std::string (*own_error)(std::string_view last_words) = nullptr;
  bool runs_on_amd = false;
  /// Its library poses as NVIDIA's driver, and itself runs code objects (.hsaco) in place of the recorded
  /// kernels that they name. See Settings::handed_over.
  bool hands_over = false;
  /// It runs ports alone, so a chain needs the CPU fallback for every kernel that has none yet.
  bool ports_only = false;
  /// It interprets kernels on the CPU, so it has nothing to fall back to, and its times say little.
  bool interprets = false;
  bool perturbs = false;  ///< It is Perturbable.
};

std::span<const Traits> table();
std::vector<std::string> names();
/// For a name that no engine has, a row that can do nothing.
const Traits& traits(std::string_view name);

/// Throws an Error if the engine refuses a library and `library` names one.
void refuse_unwanted_library(const std::string& name, const std::string& library);

/// Starts the engine of that name. Throws Unavailable when it, or its driver or device, is not there.
std::unique_ptr<Engine> create(const std::string& name, const Settings& settings);

}  // namespace lockstep::engine
