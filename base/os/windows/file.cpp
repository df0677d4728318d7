#include "base/file.h"

#include <io.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/os/this_process.h"
#include "base/os/windows/system.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using namespace windows;

/// One call moves at most a DWORD of bytes.
constexpr size_t most_at_once = 1 << 30;

[[noreturn]] void fail_to(std::string_view verb, const fs::path& path,
                          std::error_code code = error_code_of()) {
  fail("cannot {} {}: {}", verb, path.string(), describe_failure(path, code));
}

/// Others may still rename and remove it, as on Linux. Null on failure.
Handle open_shared(const fs::path& path, DWORD access, DWORD disposition,
                   DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  return owned(::CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                             nullptr, disposition, flags, nullptr));
}

/// Who may use the file, as a security descriptor; empty if there is no such file.
Bytes access_rights_of(const fs::path& path) {
  DWORD size = 0;
  ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  Bytes rights(size);
  if (::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, rights.data(), size, &size) == 0) return {};
  return rights;
}

}  // namespace

File::File(intptr_t handle, fs::path path) : handle_(handle), path_(std::move(path)) {}

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)), path_(std::move(other.path_)) {}

File::~File() {
  if (handle_ != -1) ::CloseHandle(as_handle(handle_));
}

File File::open(const fs::path& path) {
  if (std::error_code missing; is_directory(path, missing))
    fail_to("open", path, make_error_code(std::errc::is_a_directory));
  Handle handle = open_shared(path, GENERIC_READ, OPEN_EXISTING);
  if (!handle) fail_to("open", path);
  if (::GetFileType(handle.get()) != FILE_TYPE_DISK)
    fail("cannot open {}: it is not a regular file", path.string());
  return {as_number(handle.release()), path};
}

File File::create(const fs::path& path) {
  Handle handle = open_shared(path, GENERIC_WRITE, CREATE_ALWAYS);
  if (!handle) fail_to("create", path);
  return {as_number(handle.release()), path};
}

File File::open_to_append(const fs::path& path) {
  Handle handle = path == "-" ? duplicate(::GetStdHandle(STD_OUTPUT_HANDLE))
                              : open_shared(path, FILE_GENERIC_WRITE & ~FILE_WRITE_DATA, OPEN_EXISTING);
  if (!handle) fail_to("write", path);
  return {as_number(handle.release()), path};
}

uint64_t File::size() const {
  LARGE_INTEGER size{};
  if (::GetFileSizeEx(as_handle(handle_), &size) == 0) fail_to("read", path_);
  return size.QuadPart;
}

void File::read_at(uint64_t offset, MutableByteView into) const {
  while (!into.empty()) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    DWORD count = 0;
    const auto wanted = static_cast<DWORD>(std::min(into.size(), most_at_once));
    if (::ReadFile(as_handle(handle_), into.data(), wanted, &count, &place) == 0 &&
        ::GetLastError() != ERROR_HANDLE_EOF)
      fail_to("read", path_);
    if (count == 0) fail("cannot read {}: it ends at byte {}", path_.string(), offset);
    into = into.subspan(count);
    offset += count;
  }
}

void File::append(ByteView bytes) {
  while (!bytes.empty()) {
    DWORD count = 0;
    const auto wanted = static_cast<DWORD>(std::min(bytes.size(), most_at_once));
    if (::WriteFile(as_handle(handle_), bytes.data(), wanted, &count, nullptr) == 0) fail_to("write", path_);
    bytes = bytes.subspan(count);
  }
}

std::optional<FileId> file_id(const fs::path& path) {
  const Handle handle = open_shared(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!handle || ::GetFileInformationByHandle(handle.get(), &facts) == 0) return std::nullopt;
  return FileId(facts.dwVolumeSerialNumber, uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow);
}

// NUL and CON are devices in every folder. Like a descriptor, they are written to and never replaced.
bool names_descriptor(const fs::path& path) {
  const std::wstring full = text_from(
      [&](wchar_t* text, DWORD size) { return ::GetFullPathNameW(path.c_str(), size, text, nullptr); });
  return full.starts_with(LR"(\\.\)");
}

bool can_write(const fs::path& path) {
  return names_descriptor(path) || ::_waccess(path.c_str(), W_OK) == 0;
}

void create_successor(const fs::path& path, const fs::path& target) {
  Bytes rights = access_rights_of(target);
  SECURITY_ATTRIBUTES security{sizeof security, rights.empty() ? nullptr : rights.data(), FALSE};
  if (!owned(::CreateFileW(path.c_str(), GENERIC_WRITE, 0, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL,
                           nullptr)))
    fail_to("create", target);
}

void prepare_to_succeed(const fs::path& path, const fs::path& target) {
  std::error_code missing;
  if (!is_regular_file(target, missing)) return;
  // Only --force comes here with a read-only target, which Windows would not replace.
  fs::permissions(target, fs::perms::owner_write, fs::perm_options::add, missing);
  if (is_empty(target, missing)) return;
  const Handle handle = open_shared(path, GENERIC_WRITE, OPEN_EXISTING);
  if (!handle || ::FlushFileBuffers(handle.get()) == 0) fail_to("write", target);
}

// This folder and the next lie in the user's profile, where they inherit its privacy.
fs::path create_temporary_folder() {
  for (std::random_device random;;) {
    fs::path name = fs::temp_directory_path() / fmt::format("lockstep-{:08x}", random());
    if (::CreateDirectoryW(name.c_str(), nullptr) != 0) return name;
    if (::GetLastError() != ERROR_ALREADY_EXISTS) fail_to("create", name);
  }
}

bool create_private_folder(const fs::path& folder) {
  std::error_code failed;
  fs::create_directory(folder, failed);
  return is_directory(folder, failed);
}

fs::path home_folder() {
  return environment_variable("USERPROFILE");
}

fs::path user_cache_folder() {
  return environment_variable("LOCALAPPDATA");
}

bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(as_handle(::_get_osfhandle(::_fileno(stream))), &mode) != 0 &&
         (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

}  // namespace lockstep
