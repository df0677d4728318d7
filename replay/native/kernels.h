#pragma once

#include "replay/native/folder.h"
#include "replay/native/variables.h"

namespace lockstep::replay {

/// The user's replacement for one recorded kernel, ready to run. Launches come with the engine's addresses.
class NativeKernel {
 public:
  virtual ~NativeKernel() = default;

  virtual engine::LaunchReport launch(const trace::Launch& launch, uint64_t step) = 0;
  /// Whether launch() changes nothing but the engine's memory, so that it can be undone and repeated.
  virtual bool runs_on_engine() const { return false; }
  /// Call it once a launch's results are there to stay.
  virtual void note_launched(const trace::Launch& /*launch*/) {}

  /// Whether this launch would leave something in the kernel that later launches build on.
  virtual bool leaves_state(const trace::Launch& /*launch*/) const { return false; }
  /// For a launch that is skipped: does only the part that leaves such state.
  virtual void warm_up(const trace::Launch& /*launch*/, uint64_t /*step*/) {}

  /// Frees what it holds. The destructor does not: after a fault every call fails.
  virtual void unload() {}
};

/// A file of ports as a module of the engine. Its kernels share its variables.
struct LoadedFile {
  /// `first` is any recorded kernel that it replaces.
  LoadedFile(const Replacement& replacement, const trace::Kernel& first, const Replica& replica,
             VariableHistory& history);

  trace::ModuleId module;
  engine::NativeModule contents;
  SharedVariables variables;
};

/// The kernel `name` of that file, which runs with its Phases. Throws an Error if it cannot replace
/// `recorded`.
std::unique_ptr<NativeKernel> load_device_kernel(LoadedFile& file, const std::string& name,
                                                 const IdentifiedKernel& recorded, engine::Engine& engine);

/// A replacement that is a Python file. It runs on the host, on copies of the resources that it asks for, so
/// any engine will do. Throws an Error if the file does not load; an exception in a launch is a Fault.
std::unique_ptr<NativeKernel> load_python_kernel(const Replacement& replacement, const Replica& replica);

/// Loads each replacement when it is first asked for, which may be before the trace comes to its kernel. As
/// in d4r, it lives as long as the recorded kernel's module.
class NativeKernels {
 public:
  NativeKernels(const NativeFolder& folder, const Replica& replica, uint64_t last_step)
      : folder_(folder), replica_(replica), history_(replica, last_step) {}

  const NativeFolder& folder() const { return folder_; }

  /// Call it for every event.
  void note(const trace::Event& event);

  /// Null unless the kernel has a replacement for the engine to launch. Throws Unsupported, naming the file,
  /// if it has one that cannot be used.
  NativeKernel* find(const trace::Kernel& kernel);

 private:
  struct Loaded {
    std::unique_ptr<NativeKernel> kernel;
    std::string failure;
  };

  std::unique_ptr<NativeKernel> load(const Replacement& replacement, const trace::Kernel& kernel);

  const NativeFolder& folder_;
  const Replica& replica_;
  VariableHistory history_;
  /// A file is loaded once for each recorded module whose kernels it replaces.
  std::map<trace::ModuleId, std::map<const Replacement*, LoadedFile>> files_;
  std::map<trace::KernelId, Loaded> loaded_;
};

}  // namespace lockstep::replay
