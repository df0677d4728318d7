// std::filesystem lists folders with these. MinGW's own stop at paths of 260 characters, and --undefined in
// Linking.cmake has ours taken in their place.

#include <dirent.h>

#include <cerrno>
#include <cwchar>
#include <utility>

#include "base/os/windows/system.h"

namespace {

struct Listing {
  HANDLE search = INVALID_HANDLE_VALUE;
  WIN32_FIND_DATAW found{};
  bool is_at_start = true;
  _wdirent entry{};
};

}  // namespace

// NOLINTBEGIN(*-reserved-identifier): they are the C library's names.
_WDIR* _wopendir(const wchar_t* folder) {
  auto listing = std::make_unique<Listing>();
  listing->search = ::FindFirstFileW((std::filesystem::path(folder) / L"*").c_str(), &listing->found);
  const DWORD code = ::GetLastError();
  if (*folder != L'\0' && listing->search != INVALID_HANDLE_VALUE)
    return reinterpret_cast<_WDIR*>(listing.release());
  if (listing->search != INVALID_HANDLE_VALUE) ::FindClose(listing->search);
  // remove_all() knows a file by ENOTDIR, and the search does not always tell one from nothing.
  const bool is_file = (::GetFileAttributesW(folder) & FILE_ATTRIBUTE_DIRECTORY) == 0;
  errno = is_file ? ENOTDIR : code == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
  return nullptr;
}

_wdirent* _wreaddir(_WDIR* opened) {
  Listing& listing = *reinterpret_cast<Listing*>(opened);
  if (!std::exchange(listing.is_at_start, false) && ::FindNextFileW(listing.search, &listing.found) == 0) {
    if (::GetLastError() != ERROR_NO_MORE_FILES) errno = EIO;
    return nullptr;
  }
  static_assert(sizeof listing.entry.d_name == sizeof listing.found.cFileName);
  std::wmemcpy(listing.entry.d_name, listing.found.cFileName, MAX_PATH);
  return &listing.entry;
}

int _wclosedir(_WDIR* opened) {
  const std::unique_ptr<Listing> listing(reinterpret_cast<Listing*>(opened));
  ::FindClose(listing->search);
  return 0;
}
// NOLINTEND(*-reserved-identifier)
