#pragma once

#include <functional>
#include <map>
#include <set>

#include "replay/module_code.h"
#include "replay/module_facts.h"

namespace lockstep::replay {

/// Loading a module runs the library's compiler, which may crash. This lets a supervisor survive that.
struct LoadGuard {
  std::map<trace::ModuleId, std::string> barred;  ///< Modules that have ended a worker, and how.
  /// Called with the module before the library works on it, and with nothing afterwards.
  std::function<void(std::optional<trace::ModuleId>)> announce = [](auto) {};
};

/// Loads a recorded module when it is first needed, since ZLUDA compiles each for up to a minute.
class ModuleLoader {
 public:
  /// `launched` are all the modules that require() may be given.
  ModuleLoader(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
               ModuleFacts& facts, std::set<trace::ModuleId> launched, LoadGuard guard = {});

  /// From now on, loads what code_for_trial() gives for these kernels, unless there are none.
  void try_nearest_ptx(KernelNames kernels) { on_trial_ = std::move(kernels); }

  /// Loads the kernel's module and finds the kernel, and returns as Engine::prepare() does. Throws
  /// Unsupported, with the reason, if the engine cannot run it. A kernel that `is_handed_over` to a shim may
  /// have PTX that is known to differ, since that will not run.
  bool require(const trace::Kernel& kernel, bool is_handed_over = false);

  /// After require(), even if it threw: as in Doubts, if the kernel's code may not be what the reference ran.
  std::string doubt_about(const trace::Kernel& kernel) const;

  /// Whether the module's variables live in the module, which is then loaded. If not, they need buffers.
  bool holds_variables(trace::ModuleId id);

  void unload(trace::ModuleId id);

 private:
  /// What came of loading a module.
  struct Load {
    std::string problem;  ///< Empty if it is loaded.
    ModuleCode::Kind kind = ModuleCode::Kind::recorded;
    uint32_t architecture = 0;  ///< As in ModuleCode.
  };

  /// What came of Engine::prepare().
  struct Preparation {
    std::string problem;
    bool is_replaced = false;
  };

  const Load& load(trace::ModuleId id);
  Load try_loading(trace::ModuleId id);
  Preparation try_preparing(const trace::Kernel& kernel);
  template <class Work>
  void guarded(trace::ModuleId id, const Work& work) const;

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  ModuleFacts& facts_;
  std::set<trace::ModuleId> launched_;
  LoadGuard guard_;
  KernelNames on_trial_;
  std::map<trace::ModuleId, Load> loads_;
  std::map<trace::KernelId, Preparation> prepared_;
};

}  // namespace lockstep::replay
