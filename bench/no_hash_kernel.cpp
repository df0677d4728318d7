// The system's CUDA driver, as a shim that has dropped the kernel that hashes pages. Symbols that are not
// defined here are found in that driver, to which this library is linked.

#include <dlfcn.h>

#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) int cuModuleGetFunction(void** function, void* module,
                                                                          const char* name) {
  constexpr int not_found = 500;
  if (std::string_view(name) == "hash_pages") return not_found;
  static const auto real =
      reinterpret_cast<decltype(&cuModuleGetFunction)>(dlsym(RTLD_NEXT, "cuModuleGetFunction"));
  return real(function, module, name);
}
