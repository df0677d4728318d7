#include "base/os/shared_library.h"

#include "base/error.h"
#include "base/os/child_process.h"
#include "base/os/this_process.h"
#include "base/os/windows/system.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using namespace windows;

constexpr std::string_view not_found = ": there is no such DLL";

/// The system's search, but for the working folder, which prepare_process() has taken out of it.
HMODULE load_by_name(const fs::path& name) {
  return ::LoadLibraryW(name.c_str());
}

/// What it needs is looked for beside it first. So is what it loads later by name, as a compiler does its
/// second half.
HMODULE load_by_path(const fs::path& file) {
  const fs::path full = absolute(file).make_preferred();
  if (std::error_code missing; exists(full, missing)) {
    const std::string folder = full.parent_path().string() + path_list_separator;
    if (const std::string path = environment_variable("PATH"); !path.starts_with(folder))
      set_environment_variable("PATH", folder + path);
  }
  return ::LoadLibraryExW(full.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
}

std::string describe_failure(const fs::path& name, DWORD code) {
  if (code == ERROR_BAD_EXE_FORMAT) return ": it is not a DLL for 64-bit Windows";
  if (code == ERROR_PROC_NOT_FOUND) return ": a DLL that it needs is of another version";
  if (code != ERROR_MOD_NOT_FOUND) return ": " + error_code_of(code).message();
  // The system has one code for the library and for what that needs.
  std::error_code missing;
  return name.has_parent_path() && exists(name, missing)
             ? ": a DLL that it needs is neither beside it nor on PATH"
             : std::string(not_found);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name, Symbols /*symbols*/)
    : handle_(fs::path(name).has_parent_path() ? load_by_path(name) : load_by_name(name)) {
  if (handle_ != nullptr) return;
  const DWORD code = ::GetLastError();
  throw Unavailable(name + describe_failure(name, code));
}

SharedLibrary SharedLibrary::containing(const void* address) {
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, static_cast<const wchar_t*>(address), &module);
  return SharedLibrary(narrow(file_of(module)));
}

bool SharedLibrary::says_absent(const std::string& name, std::string_view error) {
  return error == name + std::string(not_found);
}

void* SharedLibrary::find(const char* symbol) const {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

std::string SharedLibrary::path() const {
  return narrow(file_of(static_cast<HMODULE>(handle_)));
}

}  // namespace lockstep
