#include "engine/cpu_driver/code.h"

#include <algorithm>

#include "engine/cpu/cpu_engine.h"
#include "module/image.h"
#include "module/ptx/syntax.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

namespace ptx = module::ptx;

/// Runs `step`; bad input becomes a Refusal with `result`.
template <class Step>
auto refusing_with(CUresult result, const Step& step) {
  try {
    return step();
  } catch (const Unsupported&) {
    throw;
  } catch (const Error& error) {
    throw Refusal(result, error.what());
  }
}

int bytes_in(const std::vector<ptx::Variable>& variables, ptx::Space space) {
  uint64_t end = 0;
  for (const ptx::Variable& variable : variables) {
    if (variable.space != space || variable.size == 0) continue;
    end = std::min<uint64_t>(round_up(end, variable.alignment) + variable.size, INT32_MAX);
  }
  return static_cast<int>(end);
}

trace::Dim3 block_shape(std::vector<uint64_t> values) {
  values.resize(3, 1);
  const auto side = [&](int axis) {
    return static_cast<uint32_t>(std::min<uint64_t>(values[axis], max_threads_per_block));
  };
  return {side(0), side(1), side(2)};
}

Signature signature_of(const ptx::Module& parsed, const ptx::Function& kernel) {
  Signature signature;
  for (const ptx::Variable& parameter : kernel.parameters) {
    signature.parameters.push_back({parameter.offset, static_cast<uint32_t>(parameter.size)});
  }
  uint64_t threads = max_threads_per_block;
  for (const ptx::Directive& directive : kernel.directives) {
    if (directive.name != "maxntid" && directive.name != "reqntid") continue;
    threads = std::min(threads, block_shape(directive.values).count());
    if (directive.name == "reqntid") signature.required_block = block_shape(directive.values);
  }
  const int shared = bytes_in(kernel.variables, ptx::Space::shared);
  signature.attributes = {
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, static_cast<int>(threads)},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, shared},
      {CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, bytes_in(parsed.variables, ptx::Space::constant)},
      {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, bytes_in(kernel.variables, ptx::Space::local)},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, static_cast<int>(std::min<size_t>(kernel.registers.size(), 64))},
      {CU_FUNC_ATTRIBUTE_PTX_VERSION, static_cast<int>(parsed.architecture)},
      {CU_FUNC_ATTRIBUTE_BINARY_VERSION, static_cast<int>(architecture)},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, std::max(default_shared_bytes - shared, 0)},
      {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1}};
  return signature;
}

}  // namespace

std::shared_ptr<const Program> Program::read(ByteView image) {
  require(image.data() != nullptr);
  auto found = refusing_with(CUDA_ERROR_INVALID_IMAGE,
                             [&] { return module::ptx_for_interpreter(image, architecture); });
  if (!found)
    throw Refusal(CUDA_ERROR_NO_BINARY_FOR_GPU, "the CPU driver runs only PTX, and the image has none");
  auto program = std::make_shared<Program>(Program{std::move(found->text)});
  const ptx::Module parsed = refusing_with(CUDA_ERROR_INVALID_PTX, [&] { return ptx::parse(program->ptx); });
  for (const ptx::Function& function : parsed.functions) {
    if (function.is_kernel && function.defined)
      program->kernels[function.name] = signature_of(parsed, function);
  }
  for (const ptx::Variable& variable : parsed.variables) {
    if (variable.is_device_data()) program->variables[variable.name] |= variable.managed;
  }
  return program;
}

Attributes Function::all_settings() const {
  Attributes all = settings;
  if (kernel != nullptr) all.insert(kernel->settings.begin(), kernel->settings.end());
  return all;
}

int attribute(const Signature& signature, const Attributes& settings, CUfunction_attribute id) {
  require(id <= CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  if (settings.contains(id)) return settings.at(id);
  return signature.attributes.contains(id) ? signature.attributes.at(id) : 0;
}

void set_attribute(const Signature& signature, Attributes& settings, CUfunction_attribute id, int value) {
  if (id == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    require(value >= 0 &&
            value <= max_shared_bytes - signature.attributes.at(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  } else if (id == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
    require(value >= -1 && value <= 100);
  } else {
    require(value >= 0 && id >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
            id <= CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  }
  settings[id] = value;
}

CUmodule Code::load_module(CUcontext context, const std::shared_ptr<const Program>& program) {
  const trace::ModuleId id = ++last_id_;
  refusing_with(CUDA_ERROR_INVALID_PTX, [&] { engine_.load_module(id, as_bytes(program->ptx)); });
  CUmodule handle = modules.add({.context = context, .id = id, .program = program});
  Module& module = modules.at(handle);
  try {
    for (const auto& [name, signature] : program->kernels) {
      module.functions[name] = functions.add({handle, name, &signature});
    }
    for (const auto& [name, is_managed] : program->variables) {
      module.variables.emplace(name, memory_.add_variable(id, name, context, is_managed));
    }
  } catch (...) {
    unload_module(handle);
    throw;
  }
  return handle;
}

void Code::unload_module(CUmodule handle) {
  const Module& module = modules.at(handle);
  for (const auto& [name, function] : module.functions) functions.remove(function);
  for (const auto& [name, variable] : module.variables) memory_.remove(variable.address);
  if (module.library != nullptr) libraries.at(module.library).modules.erase(module.context);
  engine_.unload_module(module.id);
  modules.remove(handle);
}

void Code::unload_modules_of(CUcontext context) {
  for (CUmodule module : modules.owned_by(context)) unload_module(module);
}

CUlibrary Code::load_library(const std::shared_ptr<const Program>& program) {
  CUlibrary handle = libraries.add({program});
  for (const auto& [name, signature] : program->kernels) {
    libraries.at(handle).kernels[name] = kernels.add({handle, name, &signature});
  }
  return handle;
}

void Code::unload_library(CUlibrary handle) {
  const Library& library = libraries.at(handle);
  while (!library.modules.empty()) unload_module(library.modules.begin()->second);
  for (const auto& [name, kernel] : library.kernels) kernels.remove(kernel);
  libraries.remove(handle);
}

CUmodule Code::module_in(CUcontext context, CUlibrary handle) {
  Library& library = libraries.at(handle);
  if (library.modules.contains(context)) return library.modules.at(context);
  CUmodule loaded = load_module(context, library.program);
  Module& module = modules.at(loaded);
  module.library = handle;
  for (const auto& [name, function] : module.functions) {
    functions.at(function).kernel = &kernels.at(library.kernels.at(name));
  }
  return library.modules[context] = loaded;
}

CUfunction Code::function_in(CUcontext context, CUkernel handle) {
  const Kernel& kernel = kernels.at(handle);
  return modules.at(module_in(context, kernel.library)).functions.at(kernel.name);
}

Function& Code::function_or_kernel(CUcontext context, CUfunction handle) {
  Function* function = functions.find(handle);
  return function != nullptr ? *function
                             : functions.at(function_in(context, reinterpret_cast<CUkernel>(handle)));
}

}  // namespace lockstep::engine::cpu::libcuda
