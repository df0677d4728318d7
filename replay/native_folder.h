#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "engine/engine.h"
#include "trace/state.h"

namespace lockstep::replay {

/// The user's replacements for recorded kernels: NAME.ptx, or NAME.cubin on the cuda engine.
struct NativeFolder {
  struct Replacement {
    std::filesystem::path path;
    Bytes image;
  };

  std::map<std::string, Replacement> by_kernel;
  std::vector<std::string> unused;  ///< File names.
};

/// Reads the replacements for `kernels`. Throws an Error on a folder that cannot be used.
NativeFolder read_native_folder(const std::filesystem::path& folder, const std::string& engine,
                                const std::set<std::string>& kernels);

/// Launches the replacements on an engine.
class NativeKernels {
 public:
  NativeKernels(const NativeFolder& folder, engine::Engine& engine) : folder_(folder), engine_(engine) {}

  bool replaces(const trace::Kernel& kernel) const { return folder_.by_kernel.contains(kernel.name); }

  /// Loads the kernel's replacement, once. Throws Unsupported, naming the file, if the engine refuses it.
  void prepare(const trace::Kernel& kernel);

  /// A variable of the replacement stands for the recorded module's variable of the same name.
  void launch(const trace::Kernel& kernel, const trace::Launch& launch, const trace::State& state);

 private:
  struct Loaded {
    trace::ModuleId id = 0;
    std::vector<std::string> variables;
    std::string failure;
  };

  const NativeFolder& folder_;
  engine::Engine& engine_;
  std::map<std::string, Loaded> loaded_;
};

}  // namespace lockstep::replay
