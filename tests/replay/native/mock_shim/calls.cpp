// Which calls the mock has, and who serves each.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#ifdef __GLIBC__
#include <dlfcn.h>
#endif

#include "base/os/shared_library.h"
#include "base/os/this_process.h"
#include "cuda/driver.h"
#include "tests/replay/native/mock_shim/mock.h"

#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k

namespace mock_shim {
namespace {

using namespace lockstep;
using namespace lockstep::cuda;

constexpr const char* upstream =
    "cuArray3DCreate_v2 cuArrayCreate_v2 cuArrayDestroy cuCtxCreate_v2 cuCtxDestroy_v2 cuCtxGetApiVersion "
    "cuCtxGetCurrent cuCtxGetDevice cuCtxGetLimit cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuCtxSetCurrent "
    "cuCtxSetLimit cuCtxSynchronize cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName "
    "cuDevicePrimaryCtxGetState cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 "
    "cuDriverGetVersion cuEventCreate cuEventDestroy_v2 cuEventElapsedTime cuEventQuery cuEventRecord "
    "cuEventSynchronize cuFuncGetAttribute cuFuncSetAttribute cuGetErrorString cuInit cuKernelGetFunction "
    "cuLaunchKernel cuLaunchKernelEx cuLibraryGetGlobal cuLibraryGetKernel cuLibraryGetModule "
    "cuLibraryLoadData "
    "cuLibraryUnload "
    "cuMemAlloc_v2 cuMemAllocPitch_v2 cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy3D_v2 cuMemcpyAsync "
    "cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoA_v2 "
    "cuMemcpyHtoD_v2 "
    "cuMemcpyHtoDAsync_v2 cuMemFree_v2 cuMemFreeHost cuMemGetAddressRange_v2 "
    "cuMemGetInfo_v2 cuMemHostAlloc cuMemHostGetDevicePointer_v2 cuMemsetD16_v2 cuMemsetD16Async "
    "cuMemsetD2D32_v2 cuMemsetD2D32Async cuMemsetD32_v2 cuMemsetD32Async cuMemsetD8_v2 cuMemsetD8Async "
    "cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleLoad cuModuleLoadData cuModuleLoadDataEx "
    "cuModuleLoadFatBinary cuModuleUnload cuPointerGetAttribute cuStreamCreate cuStreamCreateWithPriority "
    "cuStreamDestroy_v2 cuStreamIsCapturing cuStreamSynchronize cuStreamWaitEvent "
    "cuTexObjectCreate cuTexObjectDestroy";

std::string padded(const std::string& words) {
  return ' ' + words + ' ';
}

SharedLibrary open_cpu_driver() {
#ifdef __GLIBC__
  // Through a sanitizer's dlopen the program would seem to be the caller, and be given the interposer. Once
  // the driver is loaded, its path finds it for any caller.
  reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(CPU_DRIVER, RTLD_NOW | RTLD_LOCAL);
#endif
  return SharedLibrary(CPU_DRIVER);
}

bool offers(const std::string& call) {
  if (asked('-' + call)) return false;
  return asked('+' + call) || padded(upstream).find(padded(call)) != std::string::npos ||
         (is_d4r() && call.starts_with("cuSurfObject"));
}

int get_device_attribute(const std::string& call, const Arguments& x) {
  int& value = *pointer<int>(x[0]);
  switch (static_cast<CUdevice_attribute>(x[1])) {
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: value = shared_memory_bytes; return 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: value = 8; return 0;
    default: return forward(call, x);
  }
}

int serve(const std::string& call, const Arguments& x) {
  if (!offers(call)) {
    if (asked("debug")) panic_at("zluda/src/impl/mod.rs:22:5", "not implemented");
    return not_supported;
  }
  if (call.starts_with("cuModuleLoadData")) return load_module(call, x);
  if (call == "cuModuleGetFunction") return get_function(call, x);
  if (call == "cuFuncGetAttribute") return get_function_attribute(call, x);
  if (call == "cuFuncSetAttribute") return set_function_attribute(call, x);
  if (call == "cuCtxSynchronize") return synchronize(call, x);
  if (call == "cuLaunchKernel") return launch(call, x);
  if (call == "cuArrayCreate_v2" || call == "cuArray3DCreate_v2") return create_array(call, x);
  if (call.starts_with("cuMemcpy2D") || call == "cuMemcpy3D_v2") return copy_box(call, x);
  if (call.starts_with("cuMemsetD2D32")) return fill_rows(call, x);
  if (call == "cuDeviceGetAttribute") return get_device_attribute(call, x);
  if (call == "cuGetErrorString") return forward("cuGetErrorName", x);
  if (call == "cuDeviceGetName") {
    std::snprintf(pointer<char>(x[0]), static_cast<int>(x[1]), "Test shim [ZLUDA]");
    return 0;
  }
  if (const std::string file = value_of("downloads"); call == "cuMemcpyDtoH_v2" && !file.empty())
    std::ofstream(std::filesystem::path(file), std::ios::app) << std::string(x[2] >> 16, '.');
  return forward(call, x);
}

}  // namespace

bool asked(const std::string& word) {
  return padded(environment_variable("LOCKSTEP_TEST_SHIM")).find(padded(word)) != std::string::npos;
}

std::string value_of(const std::string& key) {
  const std::string words = padded(environment_variable("LOCKSTEP_TEST_SHIM"));
  const size_t at = words.find(' ' + key + ':');
  if (at == std::string::npos) return "";
  const size_t start = at + key.size() + 2;
  return words.substr(start, words.find(' ', start) - start);
}

bool is_d4r() {
  return asked("d4r") || asked("d4r-windows");
}

int forward(const std::string& call, const Arguments& x) {
  static const SharedLibrary driver = open_cpu_driver();
  auto* function = reinterpret_cast<int (*)(PARAMETERS)>(driver.find(call.c_str()));
  if (function == nullptr) return not_supported;
  return function(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10]);
}

void abort_saying(const std::string& text) {
  say(text);
  if (asked("fast-fail")) std::_Exit(static_cast<int>(0xC0000409));
  std::abort();
}

void panic_at(std::string place, const std::string& message) {
  if (asked("d4r-windows")) std::ranges::replace(place, '/', '\\');
  abort_saying("thread '<unnamed>' panicked at " + place + ":\n" + message);
}

#define EXPORT(member, symbol)                                       \
  extern "C" [[gnu::visibility("default")]] int symbol(PARAMETERS) { \
    return serve(#symbol, {a, b, c, d, e, f, g, h, i, j, k});        \
  }
LOCKSTEP_CUDA_DRIVER_CALLS(EXPORT)

}  // namespace mock_shim
