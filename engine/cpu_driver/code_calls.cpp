// Modules and libraries, and what can be asked of their kernels and variables.

#include "base/file.h"
#include "engine/cpu_driver/state.h"
#include "module/binary/image_size.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

template <class T>
const T& named(const std::map<std::string, T>& table, const char* name) {
  require(name != nullptr);
  const auto found = table.find(name);
  require(found != table.end(), CUDA_ERROR_NOT_FOUND);
  return found->second;
}

template <class Handle>
void enumerate(const std::map<std::string, Handle>& table, Handle* handles, size_t room) {
  require(handles != nullptr);
  for (auto next = table.begin(); next != table.end() && room != 0; ++next, --room) *handles++ = next->second;
}

void give_variable(const Module& loaded, const char* name, CUdeviceptr* address, size_t* size) {
  require(address != nullptr || size != nullptr);
  const Memory& memory = named(loaded.variables, name);
  give(address, memory.address);
  give(size, memory.size);
}

void give_parameter(const Signature& signature, size_t index, size_t* offset, size_t* size) {
  require(index < signature.parameters.size());
  required(offset) = signature.parameters[index].offset;
  give(size, signature.parameters[index].size);
}

std::shared_ptr<const Program> read_program(const char* path) {
  require(path != nullptr);
  std::error_code ignored;
  require(std::filesystem::is_regular_file(path, ignored), CUDA_ERROR_FILE_NOT_FOUND);
  return Program::read(read_file(path));
}

/// Puts the reason for a failure in the caller's error log, if the options have one. Returns `result`.
CUresult logged(CUresult result, unsigned count, const CUjit_option* options, void** values) {
  if (options == nullptr || values == nullptr) return result;
  char* log = nullptr;
  void** size = nullptr;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = static_cast<char*>(values[i]);
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = &values[i];
  }
  const unsigned room = size == nullptr ? 0 : static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size));
  if (log == nullptr || room == 0) return result;
  const char* reason = "";
  if (result != CUDA_SUCCESS) cuGetErrorString(result, &reason);
  const size_t length = std::string_view(reason).copy(log, room - 1);
  log[length] = '\0';
  *size = reinterpret_cast<void*>(length);
  return result;
}

}  // namespace

LOCKSTEP_EXPORT cuModuleLoadData(CUmodule* loaded, const void* image) {
  return in_context([&](State& state, CUcontext context) {
    require(loaded != nullptr);
    *loaded = state.code.load_module(context, Program::read(module::image_at(image)));
  });
}
LOCKSTEP_EXPORT_ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);

LOCKSTEP_EXPORT cuModuleLoadDataEx(CUmodule* loaded, const void* image, unsigned count, CUjit_option* options,
                                   void** values) {
  return logged(cuModuleLoadData(loaded, image), count, options, values);
}

LOCKSTEP_EXPORT cuModuleLoad(CUmodule* loaded, const char* path) {
  return in_context([&](State& state, CUcontext context) {
    require(loaded != nullptr);
    *loaded = state.code.load_module(context, read_program(path));
  });
}

LOCKSTEP_EXPORT cuModuleUnload(CUmodule loaded) {
  return in_context([&](State& state, CUcontext) {
    require(state.code.modules.at(loaded).library == nullptr, CUDA_ERROR_NOT_PERMITTED);
    state.code.unload_module(loaded);
  });
}

LOCKSTEP_EXPORT cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return in_driver([&](State&) { required(mode) = CU_MODULE_EAGER_LOADING; });
}

LOCKSTEP_EXPORT cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* name) {
  return in_context([&](State& state, CUcontext) {
    required(function) = named(state.code.modules.at(loaded).functions, name);
  });
}

LOCKSTEP_EXPORT cuModuleGetFunctionCount(unsigned* count, CUmodule loaded) {
  return in_driver([&](State& state) { required(count) = state.code.modules.at(loaded).functions.size(); });
}

LOCKSTEP_EXPORT cuModuleEnumerateFunctions(CUfunction* functions, unsigned count, CUmodule loaded) {
  return in_driver(
      [&](State& state) { enumerate(state.code.modules.at(loaded).functions, functions, count); });
}

LOCKSTEP_EXPORT cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule loaded, const char* name) {
  return in_context(
      [&](State& state, CUcontext) { give_variable(state.code.modules.at(loaded), name, address, size); });
}

LOCKSTEP_EXPORT cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* options, void** values,
                                  unsigned count, CUlibraryOption*, void**, unsigned) {
  const CUresult result = in_driver([&](State& state) {
    require(library != nullptr);
    *library = state.code.load_library(Program::read(module::image_at(image)));
  });
  return logged(result, count, options, values);
}

LOCKSTEP_EXPORT cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* options,
                                      void** values, unsigned count, CUlibraryOption*, void**, unsigned) {
  const CUresult result = in_driver([&](State& state) {
    require(library != nullptr);
    *library = state.code.load_library(read_program(path));
  });
  return logged(result, count, options, values);
}

LOCKSTEP_EXPORT cuLibraryUnload(CUlibrary library) {
  return in_driver([&](State& state) { state.code.unload_library(library); });
}

LOCKSTEP_EXPORT cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return in_driver(
      [&](State& state) { required(kernel) = named(state.code.libraries.at(library).kernels, name); });
}

LOCKSTEP_EXPORT cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
  return in_driver([&](State& state) { required(count) = state.code.libraries.at(library).kernels.size(); });
}

LOCKSTEP_EXPORT cuLibraryEnumerateKernels(CUkernel* kernels, unsigned count, CUlibrary library) {
  return in_driver(
      [&](State& state) { enumerate(state.code.libraries.at(library).kernels, kernels, count); });
}

LOCKSTEP_EXPORT cuLibraryGetModule(CUmodule* loaded, CUlibrary library) {
  return in_context(
      [&](State& state, CUcontext context) { required(loaded) = state.code.module_in(context, library); });
}

LOCKSTEP_EXPORT cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  return in_context([&](State& state, CUcontext context) {
    give_variable(state.code.modules.at(state.code.module_in(context, library)), name, address, size);
  });
}

LOCKSTEP_EXPORT cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  const CUresult result = in_driver([&](State& state) {
    require(named(state.code.libraries.at(library).program->variables, name), CUDA_ERROR_NOT_FOUND);
  });
  return result == CUDA_SUCCESS ? cuLibraryGetGlobal(address, size, library, name) : result;
}

LOCKSTEP_EXPORT cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return in_context(
      [&](State& state, CUcontext context) { required(function) = state.code.function_in(context, kernel); });
}

LOCKSTEP_EXPORT cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  return in_driver([&](State& state) { required(library) = state.code.kernels.at(kernel).library; });
}

LOCKSTEP_EXPORT cuKernelGetName(const char** name, CUkernel kernel) {
  return in_driver([&](State& state) { required(name) = state.code.kernels.at(kernel).name.c_str(); });
}

LOCKSTEP_EXPORT cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  return in_driver(
      [&](State& state) { give_parameter(*state.code.kernels.at(kernel).signature, index, offset, size); });
}

LOCKSTEP_EXPORT cuKernelGetAttribute(int* value, CUfunction_attribute id, CUkernel handle, CUdevice device) {
  return for_device(device, [&](State& state) {
    const Kernel& kernel = state.code.kernels.at(handle);
    required(value) = attribute(*kernel.signature, kernel.settings, id);
  });
}

LOCKSTEP_EXPORT cuKernelSetAttribute(CUfunction_attribute id, int value, CUkernel handle, CUdevice device) {
  return for_device(device, [&](State& state) {
    Kernel& kernel = state.code.kernels.at(handle);
    set_attribute(*kernel.signature, kernel.settings, id, value);
  });
}

LOCKSTEP_EXPORT cuFuncGetModule(CUmodule* loaded, CUfunction function) {
  return in_driver([&](State& state) { required(loaded) = state.code.functions.at(function).module; });
}

LOCKSTEP_EXPORT cuFuncGetName(const char** name, CUfunction function) {
  return in_driver([&](State& state) { required(name) = state.code.functions.at(function).name.c_str(); });
}

LOCKSTEP_EXPORT cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  return in_driver([&](State& state) {
    give_parameter(*state.code.functions.at(function).signature, index, offset, size);
  });
}

LOCKSTEP_EXPORT cuFuncLoad(CUfunction function) {
  return in_driver([&](State& state) { state.code.functions.at(function); });
}

LOCKSTEP_EXPORT cuFuncGetAttribute(int* value, CUfunction_attribute id, CUfunction handle) {
  return in_context([&](State& state, CUcontext context) {
    const Function& function = state.code.function_or_kernel(context, handle);
    required(value) = attribute(*function.signature, function.all_settings(), id);
  });
}

LOCKSTEP_EXPORT cuFuncSetAttribute(CUfunction handle, CUfunction_attribute id, int value) {
  return in_context([&](State& state, CUcontext context) {
    Function& function = state.code.function_or_kernel(context, handle);
    set_attribute(*function.signature, function.settings, id, value);
  });
}

}  // namespace lockstep::engine::cpu::libcuda
