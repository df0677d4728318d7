#include "base/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/file.h"

namespace lockstep {

FileLock::FileLock(const std::filesystem::path& path) : path_(path) {
  for (;;) {
    created_ = ::access(path.c_str(), F_OK) != 0;
    // NFS locks only what is open for writing.
    int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0 && !created_) descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
      fail("cannot lock {}: {}", path.string(), describe_failure(path, {errno, std::generic_category()}));
    handle_ = descriptor;
    // On a file system without locks, the work goes on without one.
    while (::flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    // The last holder may have put another file in its place.
    if (is_current()) return;
    ::close(descriptor);
  }
}

FileLock::~FileLock() {
  std::error_code ignored;
  if (created_ && is_current() && std::filesystem::is_empty(path_, ignored))
    std::filesystem::remove(std::filesystem::canonical(path_, ignored), ignored);
  ::close(static_cast<int>(handle_));
}

bool FileLock::is_current() const {
  struct stat held {};
  struct stat named {};
  return ::fstat(static_cast<int>(handle_), &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace lockstep
