#include "base/os/file_lock.h"

#include "base/error.h"
#include "base/file.h"
#include "base/os/windows/system.h"

namespace lockstep {

using namespace windows;

// An open file cannot be replaced, so the lock is a file beside it, which only one process can have open and
// which goes with that process.
FileLock::FileLock(const std::filesystem::path& path) : path_(path) {
  const std::wstring lock = path.native() + L".lockstep-lock";
  constexpr DWORD pause_ms = 20;
  // While the last holder's file is being deleted, access is denied. So it is for good in a read-only folder.
  for (int denials = 0; denials < 100; ::Sleep(pause_ms)) {
    handle_ = as_number(::CreateFileW(lock.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                                      FILE_FLAG_DELETE_ON_CLOSE, nullptr));
    if (handle_ != -1 ||
        (::GetLastError() != ERROR_SHARING_VIOLATION && ::GetLastError() != ERROR_ACCESS_DENIED))
      break;
    denials = ::GetLastError() == ERROR_ACCESS_DENIED ? denials + 1 : 0;
  }
  if (handle_ == -1) fail("cannot lock {}: {}", path.string(), describe_failure(path, error_code_of()));
  if (owned(
          ::CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr)))
    created_ = true;
}

FileLock::~FileLock() {
  std::error_code ignored;
  if (created_ && is_empty(path_, ignored)) remove(path_, ignored);
  ::CloseHandle(as_handle(handle_));
}

}  // namespace lockstep
