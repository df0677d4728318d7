#pragma once

#include <functional>
#include <map>
#include <set>

#include "engine/engine.h"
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

  /// Loads the kernel's module and finds the kernel, and returns as Engine::prepare() does. Throws
  /// Unsupported, with the reason, if the engine cannot run it.
  bool require(const trace::Kernel& kernel);

  /// Whether the module's variables live in the module, which is then loaded. If not, they need buffers.
  bool holds_variables(trace::ModuleId id);

  void unload(trace::ModuleId id);

 private:
  /// Returns why the module could not be loaded; empty if it was.
  const std::string& load(trace::ModuleId id);
  std::string try_loading(trace::ModuleId id);
  template <class Work>
  void guarded(trace::ModuleId id, const Work& work) const;

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const trace::State& state_;
  ModuleFacts& facts_;
  std::set<trace::ModuleId> launched_;
  LoadGuard guard_;
  std::map<trace::ModuleId, std::string> problems_;  ///< What load() returned for each module.
  std::map<trace::KernelId, bool> prepared_;
};

}  // namespace lockstep::replay
