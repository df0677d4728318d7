#include "base/os/file_name.h"

#include "base/os/windows/system.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// Virus scanners, indexers and folders that synchronise open each new file for a moment.
template <class Call>
DWORD patiently(const Call& call) {
  constexpr DWORD pause_ms = 20;
  for (int tries_left = 150;; --tries_left) {
    const DWORD code = call() != 0 ? ERROR_SUCCESS : ::GetLastError();
    const bool is_held =
        code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION || code == ERROR_LOCK_VIOLATION;
    if (!is_held || tries_left == 0) return code;
    ::Sleep(pause_ms);
  }
}

std::error_code as_error(DWORD code) {
  return code == ERROR_SUCCESS ? std::error_code() : windows::error_code_of(code);
}

}  // namespace

std::error_code rename_file(const fs::path& from, const fs::path& to) {
  return as_error(patiently([&] {
    return ::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_COPY_ALLOWED);
  }));
}

std::error_code remove_file(const fs::path& path) {
  std::error_code missing;
  const auto remove = is_directory(path, missing) ? ::RemoveDirectoryW : ::DeleteFileW;
  const DWORD code = patiently([&] { return remove(path.c_str()); });
  return as_error(code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND ? ERROR_SUCCESS : code);
}

fs::path comparable(const fs::path& path) {
  std::wstring name = path.native();
  const auto size = static_cast<int>(name.size());
  ::LCMapStringW(LOCALE_INVARIANT, LCMAP_UPPERCASE, path.c_str(), size, name.data(), size);
  return name;
}

}  // namespace lockstep
