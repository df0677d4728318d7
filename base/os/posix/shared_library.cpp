#include "base/os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/error.h"

namespace lockstep {
namespace {

/// This program has loaded the system's C++ library already, so a newer one that `name` brings is passed
/// over.
std::string with_remedy(const std::string& name, const std::string& error) {
  if (error.find("`GLIBCXX_") == std::string::npos && error.find("`CXXABI_") == std::string::npos)
    return error;
  std::error_code missing;
  const std::filesystem::path own = std::filesystem::path(name).replace_filename("libstdc++.so.6");
  return fmt::format("{}; it needs a newer C++ library: set LD_PRELOAD to {}", error,
                     exists(own, missing) ? absolute(own).string() : "the libstdc++.so.6 that came with it");
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name, Symbols symbols)
    : handle_(::dlopen(name.c_str(), RTLD_NOW | (symbols == Symbols::global ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ == nullptr) throw Unavailable(with_remedy(name, ::dlerror()));
}

bool SharedLibrary::says_absent(const std::string& name, std::string_view error) {
  return error.starts_with(name + ": cannot open");
}

SharedLibrary SharedLibrary::containing(const void* address) {
  Dl_info found{};
  ::dladdr(address, &found);
  return SharedLibrary(found.dli_fname);
}

void* SharedLibrary::find(const char* symbol) const {
  return ::dlsym(handle_, symbol);
}

std::string SharedLibrary::path() const {
  const link_map* map = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace lockstep
