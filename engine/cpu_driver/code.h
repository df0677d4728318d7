#pragma once

#include "engine/cpu_driver/device_limits.h"
#include "engine/cpu_driver/device_memory.h"

namespace lockstep::engine::cpu::libcuda {

using Attributes = std::map<CUfunction_attribute, int>;

/// What a kernel's PTX says of it.
struct Signature {
  std::vector<trace::Parameter> parameters;
  std::optional<trace::Dim3> required_block;
  Attributes attributes;
};

/// An image that has been read, and that any context can load.
struct Program {
  std::string ptx;
  std::map<std::string, Signature> kernels;
  std::map<std::string, bool> variables;  ///< Whether each is managed.

  /// Throws the Refusal that NVIDIA's driver has for an image that it cannot load.
  static std::shared_ptr<const Program> read(ByteView image);
};

struct Module {
  CUcontext context = nullptr;
  CUlibrary library = nullptr;  ///< Null if the program loaded it as a module.
  trace::ModuleId id = 0;
  std::shared_ptr<const Program> program;
  std::map<std::string, CUfunction> functions;
  std::map<std::string, Memory> variables;
};

struct Library {
  std::shared_ptr<const Program> program;
  std::map<std::string, CUkernel> kernels;
  std::map<CUcontext, CUmodule> modules;
};

struct Kernel {
  CUlibrary library = nullptr;
  std::string name;
  const Signature* signature = nullptr;
  Attributes settings;  ///< Those that the program has set.
};

struct Function {
  CUmodule module = nullptr;
  std::string name;
  const Signature* signature = nullptr;
  Attributes settings;  ///< These override those set on the Kernel.
  const Kernel* kernel = nullptr;

  Attributes all_settings() const;
};

int attribute(const Signature& signature, const Attributes& settings, CUfunction_attribute id);
void set_attribute(const Signature& signature, Attributes& settings, CUfunction_attribute id, int value);

/// Modules and libraries. A library becomes a module in each context that uses it.
class Code {
 public:
  Code(Engine& engine, DeviceMemory& memory) : engine_(engine), memory_(memory) {}

  CUmodule load_module(CUcontext context, const std::shared_ptr<const Program>& program);
  void unload_module(CUmodule handle);
  void unload_modules_of(CUcontext context);

  CUlibrary load_library(const std::shared_ptr<const Program>& program);
  void unload_library(CUlibrary handle);
  CUmodule module_in(CUcontext context, CUlibrary handle);
  CUfunction function_in(CUcontext context, CUkernel handle);
  /// Launches take a CUkernel in the place of a CUfunction, and so do a few other calls.
  Function& function_or_kernel(CUcontext context, CUfunction handle);

  HandleTable<CUmodule, Module> modules;
  HandleTable<CUlibrary, Library> libraries;
  HandleTable<CUfunction, Function> functions;
  HandleTable<CUkernel, Kernel> kernels;

 private:
  Engine& engine_;
  DeviceMemory& memory_;
  trace::ModuleId last_id_ = 0;
};

}  // namespace lockstep::engine::cpu::libcuda
