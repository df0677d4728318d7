#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "cuda/owned.h"
#include "engine/driver/stopwatch.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// The loaded modules, and launches of their kernels.
class Modules {
 public:
  explicit Modules(const cuda::Driver& driver) : driver_(driver), stopwatch_(driver) {}

  void load(trace::ModuleId id, ByteView image);
  void unload(trace::ModuleId id);

  AddressRange variable(trace::ModuleId module, const std::string& name);

  /// As Engine::launch. Returns its seconds on the device, if the driver can tell.
  std::optional<double> launch(const trace::Kernel& kernel, const trace::Launch& launch);

  /// Whether the driver has turned out to take parameters only as one block.
  bool needs_extra() const { return needs_extra_; }

 private:
  /// Each is missing while the driver has not told it.
  struct Attribute {
    std::optional<int> initial;
    std::optional<int> current;
  };

  struct Function {
    cuda::CUfunction handle = nullptr;
    /// Nothing if the driver cannot tell.
    std::optional<std::vector<trace::Parameter>> parameters;
    /// Those that any launch has set.
    std::map<uint32_t, Attribute> attributes;
  };

  struct Module {
    cuda::Owned<cuda::CUmodule> handle;
    std::unordered_map<std::string, Function> functions;
  };

  Module& find(trace::ModuleId id);
  Function& find(const trace::Kernel& kernel);
  /// Launches replay in any order, so attributes that this one lacks go back to their initial values.
  void set_attributes(Function& function, std::span<const trace::FunctionAttribute> wanted) const;
  void set_attribute(Function& function, uint32_t id, int value) const;

  const cuda::Driver& driver_;
  std::unordered_map<trace::ModuleId, Module> modules_;
  Stopwatch stopwatch_;
  bool needs_extra_ = false;
};

}  // namespace lockstep::engine::driver
