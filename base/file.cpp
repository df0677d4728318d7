#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"

namespace lockstep {
namespace {

[[noreturn]] void fail_to(std::string_view verb, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} {}: {}", verb, path.string(), describe_failure(path, {code, std::generic_category()}));
}

/// Whether the name has an accent as a character of its own (U+0300 to U+033F), as macOS writes them.
bool is_decomposed(const std::filesystem::path& path) {
  return path.filename().string().find('\xcc') != std::string::npos;
}

/// Whether the first part of the path that is missing may be there, spelt with other characters.
bool may_have_lookalike(std::filesystem::path path) {
  std::error_code unreadable;
  while (path.has_relative_path() && !std::filesystem::exists(path.parent_path() / ".", unreadable))
    path = path.parent_path();
  const std::string name = path.filename().string();
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) return false;
  const std::filesystem::directory_iterator entries(path.parent_path() / ".", unreadable);
  return std::any_of(begin(entries), end(entries), [&](const std::filesystem::directory_entry& entry) {
    return is_decomposed(entry.path()) != is_decomposed(path);
  });
}

}  // namespace

std::string describe_failure(const std::filesystem::path& path, std::error_code code) {
  if (code != std::errc::no_such_file_or_directory || !may_have_lookalike(path)) return code.message();
  return code.message() + "; if it seems to be there, its accents are composed differently (NFC and NFD)";
}

File::File(int descriptor, std::filesystem::path path) : descriptor_(descriptor), path_(std::move(path)) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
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

uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_to("read", path_);
  return status.st_size;
}

void File::read_at(uint64_t offset, MutableByteView into) const {
  while (!into.empty()) {
    const ssize_t count = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path_);
    if (count == 0) fail("cannot read {}: it ends at byte {}", path_.string(), offset);
    into = into.subspan(count);
    offset += count;
  }
}

void File::append(ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
    bytes = bytes.subspan(count);
  }
}

void File::overwrite(uint64_t offset, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

Bytes read_file(const std::filesystem::path& path) {
  const File file = File::open(path);
  Bytes contents(file.size());
  file.read_at(0, contents);
  return contents;
}

void write_file(const std::filesystem::path& path, ByteView contents) {
  File::create(path).append(contents);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "lockstep-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) fail_to("create", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path support_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "lockstep";
}

}  // namespace lockstep
