#pragma once

#include <map>
#include <optional>

#include "engine/engine.h"
#include "engine/hip/runtime.h"

namespace lockstep::engine::hip {

/// The loaded native files, and launches of their kernels.
class Modules {
 public:
  Modules(const Runtime& runtime, Target target);

  /// As Engine::load_native. The runtime never sees a code object for another device.
  NativeModule load(trace::ModuleId id, const std::filesystem::path& path, ByteView bytes);
  void unload(trace::ModuleId id) { modules_.erase(id); }

  AddressRange variable(trace::ModuleId module, const std::string& name) const;

  /// As Engine::launch. Returns the seconds that it took on the device, if the runtime tells.
  std::optional<double> launch(const trace::Kernel& kernel, const trace::Launch& launch) const;

 private:
  struct Function {
    FunctionHandle handle = nullptr;
    std::vector<trace::Parameter> parameters;
    uint32_t max_block_threads = 0;
    uint32_t shared_bytes = 0;  ///< Static.
  };

  struct Module {
    Bytes image;  ///< The runtime may read it for as long as the module is loaded.
    Owned<ModuleHandle> handle;
    std::map<std::string, Function> functions;
  };

  Bytes to_code_object(const std::filesystem::path& path, ByteView bytes);
  void require_fit(const std::string& name, const Function& function, const trace::Launch& launch) const;
  const Module& find(trace::ModuleId id) const;
  const Function& find(const trace::Kernel& kernel) const;

  const Runtime& runtime_;
  Target target_;
  Owned<EventHandle> start_;
  Owned<EventHandle> stop_;
  std::map<trace::ModuleId, Module> modules_;
};

}  // namespace lockstep::engine::hip
