// The CPU driver, cut down to what upstream ZLUDA implements: every other call is exported and gives 801, and
// so does a launch with `extra`. The words in LOCKSTEP_TEST_SHIM vary it:
//
//   d4r              surfaces, `extra`, native folders and the log of d4r's ZLUDA
//   +CALL, -CALL     one more call, or one fewer
//   only-extra       a launch with kernelParams gives 801
//   wrong-hashes     the fingerprint kernel is miscompiled
//   unloadable:TEXT  a module that holds TEXT does not load
//   refuse:KERNEL    its launches give 801
//   crash:KERNEL     launching it aborts the process
//   reject-objects   no code object loads
//   twin:FILE        the PTX that runs for a code object; by default the recorded kernel's
//   downloads:FILE   gets a byte for each 64 KiB that cuMemcpyDtoH moves

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "cuda/driver.h"

namespace {

/// Every argument of the driver API is an integer or a pointer.
using Word = uintptr_t;
using Arguments = std::array<Word, 11>;
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k

constexpr int not_supported = 801;

constexpr const char* upstream =
    "cuArray3DCreate_v2 cuArrayCreate_v2 cuArrayDestroy cuCtxCreate_v2 cuCtxDestroy_v2 cuCtxGetApiVersion "
    "cuCtxGetCurrent cuCtxGetDevice cuCtxGetLimit cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuCtxSetCurrent "
    "cuCtxSetLimit cuCtxSynchronize cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName "
    "cuDevicePrimaryCtxGetState cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 "
    "cuDriverGetVersion cuEventCreate cuEventDestroy_v2 cuEventElapsedTime cuEventQuery cuEventRecord "
    "cuEventSynchronize cuFuncGetAttribute cuFuncSetAttribute cuGetErrorString cuInit cuKernelGetFunction "
    "cuLaunchKernel cuLibraryGetGlobal cuLibraryGetKernel cuLibraryGetModule cuLibraryLoadData "
    "cuLibraryUnload "
    "cuMemAlloc_v2 cuMemAllocPitch_v2 cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy3D_v2 cuMemcpyAsync "
    "cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoA_v2 "
    "cuMemcpyHtoD_v2 "
    "cuMemcpyHtoDAsync_v2 cuMemFree_v2 cuMemFreeHost cuMemGetAddressRange_v2 cuMemGetAllocationGranularity "
    "cuMemGetInfo_v2 cuMemHostAlloc cuMemHostGetDevicePointer_v2 cuMemsetD16_v2 cuMemsetD16Async "
    "cuMemsetD2D32_v2 cuMemsetD2D32Async cuMemsetD32_v2 cuMemsetD32Async cuMemsetD8_v2 cuMemsetD8Async "
    "cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleLoad cuModuleLoadData cuModuleLoadDataEx "
    "cuModuleLoadFatBinary cuModuleUnload cuPointerGetAttribute cuStreamCreate cuStreamCreateWithPriority "
    "cuStreamDestroy_v2 cuStreamIsCapturing cuStreamQuery cuStreamSynchronize cuStreamWaitEvent "
    "cuTexObjectCreate cuTexObjectDestroy";

std::string padded(const char* words) {
  return std::string(" ") + (words != nullptr ? words : "") + ' ';
}

bool asked(const std::string& word) {
  return padded(std::getenv("LOCKSTEP_TEST_SHIM")).find(padded(word.c_str())) != std::string::npos;
}

std::string value_of(const std::string& key) {
  const std::string words = padded(std::getenv("LOCKSTEP_TEST_SHIM"));
  const size_t at = words.find(' ' + key + ':');
  if (at == std::string::npos) return "";
  const size_t start = at + key.size() + 2;
  return words.substr(start, words.find(' ', start) - start);
}

bool offers(const std::string& call) {
  if (asked('-' + call)) return false;
  return asked('+' + call) || padded(upstream).find(padded(call.c_str())) != std::string::npos ||
         (asked("d4r") && call.starts_with("cuSurfObject"));
}

template <class T>
T* pointer(Word word) {
  return reinterpret_cast<T*>(word);
}

Word word(const void* address) {
  return reinterpret_cast<Word>(address);
}

int forward(const std::string& call, const Arguments& x) {
  static void* const driver = dlopen(CPU_DRIVER, RTLD_NOW | RTLD_LOCAL);
  auto* function = reinterpret_cast<int (*)(PARAMETERS)>(dlsym(driver, call.c_str()));
  if (function == nullptr) return not_supported;
  return function(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10]);
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

struct Function {
  std::string name;
  bool native = false;
};

std::map<Word, uint64_t> identities;
std::map<Word, Function> functions;

int load_module(const std::string& call, Arguments x) {
  std::string text = pointer<const char>(x[1]);  // Of a fatbin, only the first bytes.
  const std::string unloadable = value_of("unloadable");
  if (!unloadable.empty() && text.find(unloadable) != std::string::npos) return not_supported;
  if (asked("wrong-hashes") && text.find("hash_pages") != std::string::npos) {
    text.replace(text.find("xor.b64"), 3, "and");
    x[1] = word(text.c_str());
  }
  const int result = forward(call, x);
  uint64_t hash = 14695981039346656037U;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 1099511628211U;
  if (result == 0) identities[*pointer<Word>(x[0])] = hash;
  return result;
}

/// As strict as d4r: the manifest has to be there, and a byte order mark spoils its first line.
bool takes_native(const std::string& name, uint64_t identity) {
  const char* folder = std::getenv("D4R_ZLUDA_NATIVE_DIR");
  if (!asked("d4r") || folder == nullptr) return false;
  std::ifstream manifest(std::string(folder) + "/d4r-kernels.txt");
  std::string listed_name;
  bool listed = false;
  for (uint64_t hash = 0; manifest >> listed_name >> std::hex >> hash;)
    listed |= listed_name == name && hash == identity;
  const std::string object = std::string(folder) + '/' + name + ".hsaco";
  if (listed && !asked("reject-objects") && contents_of(object).starts_with("\177ELF")) return true;
  std::fprintf(stderr, "[d4r-native] miss kernel=\"%s\" reason=%s fallback=translated\n", name.c_str(),
               listed ? "object_missing error=refused" : "ptx_identity");
  return false;
}

int get_function(const std::string& call, Arguments x) {
  const std::string name = pointer<const char>(x[2]);
  const bool native = takes_native(name, identities[x[1]]);
  if (const std::string twin = value_of("twin"); native && !twin.empty())
    forward("cuModuleLoadData", {word(&x[1]), word(contents_of(twin).c_str())});
  const int result = forward(call, x);
  if (result == 0) functions[*pointer<Word>(x[0])] = {name, native};
  return result;
}

int launch(const std::string& call, const Arguments& x) {
  const Function& function = functions[x[0]];
  const bool has_extra = x[10] != 0;
  if (asked("only-extra") ? !has_extra : has_extra && !asked("d4r")) return not_supported;
  if (asked("refuse:" + function.name)) return not_supported;
  if (asked("crash:" + function.name)) {
    std::fputs("thread panicked: not yet implemented\n", stderr);
    std::abort();
  }
  if (asked("d4r") && std::getenv("D4R_ZLUDA_VERBOSE") != nullptr) {
    const auto size = [&](size_t nth) { return static_cast<unsigned>(x[nth]); };
    std::fprintf(stderr, "[d4r-launch] kernel=\"%s\" backend=%s grid=%u,%u,%u block=%u,%u,%u\n",
                 function.name.c_str(), function.native ? "native" : "translated", size(1), size(2), size(3),
                 size(4), size(5), size(6));
  }
  return forward(call, x);
}

int serve(const std::string& call, const Arguments& x) {
  if (!offers(call)) return not_supported;
  if (call.starts_with("cuModuleLoadData")) return load_module(call, x);
  if (call == "cuModuleGetFunction") return get_function(call, x);
  if (call == "cuLaunchKernel") return launch(call, x);
  if (call == "cuDeviceGetName") {
    std::snprintf(pointer<char>(x[0]), static_cast<int>(x[1]), "Test shim [ZLUDA]");
    return 0;
  }
  if (const std::string file = value_of("downloads"); call == "cuMemcpyDtoH_v2" && !file.empty())
    std::ofstream(file, std::ios::app) << std::string(x[2] >> 16, '.');
  return forward(call, x);
}

}  // namespace

#define EXPORT(member, symbol)                                               \
  extern "C" __attribute__((visibility("default"))) int symbol(PARAMETERS) { \
    return serve(#symbol, {a, b, c, d, e, f, g, h, i, j, k});                \
  }
LOCKSTEP_CUDA_DRIVER_CALLS(EXPORT)
