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

void cuModuleLoadData(State& state, CUcontext context, CUmodule* loaded, const void* image) {
  require(loaded != nullptr);
  *loaded = state.code.load_module(context, Program::read(module::image_at(image)));
}

void cuModuleLoadFatBinary(State& state, CUcontext context, CUmodule* loaded, const void* image) {
  cuModuleLoadData(state, context, loaded, image);
}

void cuModuleLoadDataEx(CUmodule* loaded, const void* image, unsigned count, CUjit_option* options,
                        void** values) {
  require_success(logged(own_driver().cuModuleLoadData(loaded, image), count, options, values));
}

void cuModuleLoad(State& state, CUcontext context, CUmodule* loaded, const char* path) {
  require(loaded != nullptr);
  *loaded = state.code.load_module(context, read_program(path));
}

void cuModuleUnload(State& state, CUcontext, CUmodule loaded) {
  require(state.code.modules.at(loaded).library == nullptr, CUDA_ERROR_NOT_PERMITTED);
  state.code.unload_module(loaded);
}

void cuModuleGetLoadingMode(State&, CUmoduleLoadingMode* mode) {
  required(mode) = CU_MODULE_EAGER_LOADING;
}

void cuModuleGetFunction(State& state, CUcontext, CUfunction* function, CUmodule loaded, const char* name) {
  required(function) = named(state.code.modules.at(loaded).functions, name);
}

void cuModuleGetFunctionCount(State& state, unsigned* count, CUmodule loaded) {
  required(count) = state.code.modules.at(loaded).functions.size();
}

void cuModuleEnumerateFunctions(State& state, CUfunction* functions, unsigned count, CUmodule loaded) {
  enumerate(state.code.modules.at(loaded).functions, functions, count);
}

void cuModuleGetGlobal(State& state, CUcontext, CUdeviceptr* address, size_t* size, CUmodule loaded,
                       const char* name) {
  give_variable(state.code.modules.at(loaded), name, address, size);
}

void cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* options, void** values,
                       unsigned count, CUlibraryOption*, void**, unsigned) {
  const CUresult result = guarded([&] {
    require(library != nullptr);
    *library = Locked()->code.load_library(Program::read(module::image_at(image)));
  });
  require_success(logged(result, count, options, values));
}

void cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* options, void** values,
                           unsigned count, CUlibraryOption*, void**, unsigned) {
  const CUresult result = guarded([&] {
    require(library != nullptr);
    *library = Locked()->code.load_library(read_program(path));
  });
  require_success(logged(result, count, options, values));
}

void cuLibraryUnload(State& state, CUlibrary library) {
  state.code.unload_library(library);
}

void cuLibraryGetKernel(State& state, CUkernel* kernel, CUlibrary library, const char* name) {
  required(kernel) = named(state.code.libraries.at(library).kernels, name);
}

void cuLibraryGetKernelCount(State& state, unsigned* count, CUlibrary library) {
  required(count) = state.code.libraries.at(library).kernels.size();
}

void cuLibraryEnumerateKernels(State& state, CUkernel* kernels, unsigned count, CUlibrary library) {
  enumerate(state.code.libraries.at(library).kernels, kernels, count);
}

void cuLibraryGetModule(State& state, CUcontext context, CUmodule* loaded, CUlibrary library) {
  required(loaded) = state.code.module_in(context, library);
}

void cuLibraryGetGlobal(State& state, CUcontext context, CUdeviceptr* address, size_t* size,
                        CUlibrary library, const char* name) {
  give_variable(state.code.modules.at(state.code.module_in(context, library)), name, address, size);
}

void cuLibraryGetManaged(State& state, CUdeviceptr* address, size_t* size, CUlibrary library,
                         const char* name) {
  require(named(state.code.libraries.at(library).program->variables, name), CUDA_ERROR_NOT_FOUND);
  cuLibraryGetGlobal(state, state.usable_context(), address, size, library, name);
}

void cuKernelGetFunction(State& state, CUcontext context, CUfunction* function, CUkernel kernel) {
  required(function) = state.code.function_in(context, kernel);
}

void cuKernelGetLibrary(State& state, CUlibrary* library, CUkernel kernel) {
  required(library) = state.code.kernels.at(kernel).library;
}

void cuKernelGetName(State& state, const char** name, CUkernel kernel) {
  required(name) = state.code.kernels.at(kernel).name.c_str();
}

void cuKernelGetParamInfo(State& state, CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  give_parameter(*state.code.kernels.at(kernel).signature, index, offset, size);
}

void cuKernelGetAttribute(State& state, int* value, CUfunction_attribute id, CUkernel handle, CUdevice) {
  const Kernel& kernel = state.code.kernels.at(handle);
  required(value) = attribute(*kernel.signature, kernel.settings, id);
}

void cuKernelSetAttribute(State& state, CUfunction_attribute id, int value, CUkernel handle, CUdevice) {
  Kernel& kernel = state.code.kernels.at(handle);
  set_attribute(*kernel.signature, kernel.settings, id, value);
}

void cuFuncGetModule(State& state, CUmodule* loaded, CUfunction function) {
  required(loaded) = state.code.functions.at(function).module;
}

void cuFuncGetName(State& state, const char** name, CUfunction function) {
  required(name) = state.code.functions.at(function).name.c_str();
}

void cuFuncGetParamInfo(State& state, CUfunction function, size_t index, size_t* offset, size_t* size) {
  give_parameter(*state.code.functions.at(function).signature, index, offset, size);
}

void cuFuncLoad(State& state, CUfunction function) {
  state.code.functions.at(function);
}

void cuFuncGetAttribute(State& state, CUcontext context, int* value, CUfunction_attribute id,
                        CUfunction handle) {
  const Function& function = state.code.function_or_kernel(context, handle);
  required(value) = attribute(*function.signature, function.all_settings(), id);
}

void cuFuncSetAttribute(State& state, CUcontext context, CUfunction handle, CUfunction_attribute id,
                        int value) {
  Function& function = state.code.function_or_kernel(context, handle);
  set_attribute(*function.signature, function.settings, id, value);
}

}  // namespace lockstep::engine::cpu::libcuda
