#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/os/this_process.h"
#include "base/parse.h"

namespace lockstep {
namespace {

[[noreturn]] void fail_to(std::string_view verb, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} {}: {}", verb, path.string(), describe_failure(path, {code, std::generic_category()}));
}

std::optional<int> named_descriptor(const std::filesystem::path& path) {
  const std::optional<int> number = parse_number<int>(path.filename().string());
  std::error_code missing;
  if (!number || !std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", missing))
    return std::nullopt;
  return number;
}

/// Only root can give a file away, but any user can choose among their own groups.
bool copy_owner(int descriptor, const struct stat& from) {
  return ::fchown(descriptor, from.st_uid, from.st_gid) == 0 ||
         ::fchown(descriptor, static_cast<uid_t>(-1), from.st_gid) == 0;
}

}  // namespace

File::File(intptr_t handle, std::filesystem::path path) : handle_(handle), path_(std::move(path)) {}

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)), path_(std::move(other.path_)) {}

File::~File() {
  if (handle_ >= 0) ::close(static_cast<int>(handle_));
}

File File::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for its writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_to("open", path);
  File file(descriptor, path);
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) fail_to("open", path);
  if (S_ISDIR(status.st_mode)) fail_to("open", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail("cannot open {}: it is not a regular file", path.string());
  return file;
}

File File::create(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to("create", path);
  return {descriptor, path};
}

File File::open_to_append(const std::filesystem::path& path) {
  const std::optional<int> own = path == "-" ? STDOUT_FILENO : named_descriptor(path);
  const int descriptor = own ? ::fcntl(*own, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                             : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
  if (descriptor < 0) fail_to("write", path);
  return {descriptor, path};
}

uint64_t File::size() const {
  struct stat status {};
  if (::fstat(static_cast<int>(handle_), &status) != 0) fail_to("read", path_);
  return status.st_size;
}

void File::read_at(uint64_t offset, MutableByteView into) const {
  while (!into.empty()) {
    const ssize_t count =
        ::pread(static_cast<int>(handle_), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path_);
    if (count == 0) fail("cannot read {}: it ends at byte {}", path_.string(), offset);
    into = into.subspan(count);
    offset += count;
  }
}

void File::append(ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(static_cast<int>(handle_), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
    bytes = bytes.subspan(count);
  }
}

std::optional<FileId> file_id(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

bool names_descriptor(const std::filesystem::path& path) {
  return named_descriptor(path).has_value();
}

bool can_write(const std::filesystem::path& path) {
  const std::optional<int> own = named_descriptor(path);
  if (!own) return ::access(path.c_str(), W_OK) == 0;
  // One that this process opened itself, and not its caller, is closed on exec.
  return ::fcntl(*own, F_GETFD) == 0 && (::fcntl(*own, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

void create_successor(const std::filesystem::path& path, const std::filesystem::path& target) {
  struct stat earlier {};
  const bool exists = ::lstat(target.c_str(), &earlier) == 0 && S_ISREG(earlier.st_mode);
  const mode_t mode = exists ? (earlier.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR : DEFFILEMODE;
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) fail_to("create", target);
  if (exists) ::fchmod(descriptor, mode);  // The umask has had its say in open().
  ::close(descriptor);
}

void prepare_to_succeed(const std::filesystem::path& path, const std::filesystem::path& target) {
  struct stat earlier {};
  if (::lstat(target.c_str(), &earlier) != 0 || !S_ISREG(earlier.st_mode)) return;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to("write", target);
  copy_owner(descriptor, earlier);
  ::fchmod(descriptor, earlier.st_mode & ACCESSPERMS);
  const int error = earlier.st_size != 0 && ::fsync(descriptor) != 0 ? errno : 0;
  ::close(descriptor);
  if (error != 0 && error != EINVAL) fail_to("write", target, error);
}

std::filesystem::path create_temporary_folder() {
  std::string name = (std::filesystem::temp_directory_path() / "lockstep-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) fail_to("create", name);
  return name;
}

bool create_private_folder(const std::filesystem::path& folder) {
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::filesystem::path home_folder() {
  return environment_variable("HOME");
}

std::filesystem::path user_cache_folder() {
  if (std::string chosen = environment_variable("XDG_CACHE_HOME"); !chosen.empty()) return chosen;
  const std::filesystem::path home = home_folder();
  return home.empty() ? home : home / ".cache";
}

bool is_terminal(std::FILE* stream) {
  return ::isatty(::fileno(stream)) != 0 && environment_variable("TERM") != "dumb";
}

}  // namespace lockstep
