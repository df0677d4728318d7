#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "cuda/owned.h"
#include "engine/driver/shim.h"
#include "engine/driver/stopwatch.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// The loaded modules, and launches of their kernels.
class Modules {
 public:
  /// `shim` is null on NVIDIA's driver.
  Modules(const cuda::Driver& driver, cuda::CUdevice device, Shim* shim);

  void load(trace::ModuleId id, ByteView image);
  void unload(trace::ModuleId id);

  AddressRange variable(trace::ModuleId module, const std::string& name);

  /// As in Engine.
  bool prepare(const trace::Kernel& kernel) { return find(kernel).backend.native.value_or(false); }
  LaunchReport launch(const trace::Kernel& kernel, const trace::Launch& launch);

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
    LaunchReport backend;  ///< What a shim said that it would run.
    uint64_t static_shared_bytes = 0;
    /// Those that any launch has set.
    std::map<uint32_t, Attribute> attributes;
  };

  struct Module {
    cuda::Owned<cuda::CUmodule> handle;
    bool has_ptx = true;  ///< Only a shim's modules are looked at.
    std::unordered_map<std::string, Function> functions;
  };

  Module& find(trace::ModuleId id);
  Function& find(const trace::Kernel& kernel);
  /// The recorded ones, with a limit on dynamic shared memory that suits both this launch and this device.
  std::vector<trace::FunctionAttribute> attributes_for(const Function& function,
                                                       const trace::Launch& launch) const;
  [[noreturn]] void refuse(const trace::Kernel& kernel, const Function& function, const trace::Launch& launch,
                           const char* call, cuda::CUresult result) const;
  /// Launches replay in any order, so attributes that this one lacks go back to their initial values.
  void set_attributes(Function& function, std::span<const trace::FunctionAttribute> wanted) const;
  void set_attribute(Function& function, uint32_t id, int value) const;

  const cuda::Driver& driver_;
  Shim* shim_;
  uint64_t most_shared_bytes_;  ///< For a block; unlimited if the driver cannot tell.
  std::unordered_map<trace::ModuleId, Module> modules_;
  Stopwatch stopwatch_;
  bool needs_extra_ = false;
};

}  // namespace lockstep::engine::driver
