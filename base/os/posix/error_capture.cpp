#include "base/os/error_capture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/os/backlog.h"

namespace lockstep {
namespace {

bool is_capturing = false;
int real_error = -1;

/// Moves it off the standard descriptors, which it may have if one of those is closed.
int opened(int descriptor) {
  if (descriptor < 0) fail("cannot capture standard error: {}", std::strerror(errno));
  const int moved = ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(descriptor);
  return moved;
}

}  // namespace

Backlog Backlog::create() {
  const int held = opened(::memfd_create("stderr", MFD_CLOEXEC));
  File writer(held, {});
  ::fcntl(held, F_SETFL, O_APPEND);
  const std::string name = fmt::format("/proc/self/fd/{}", held);
  return {std::move(writer), File(opened(::open(name.c_str(), O_RDONLY | O_CLOEXEC)), {})};
}

std::string Backlog::take() const {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0;
       (count = ::read(static_cast<int>(reader.handle_), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

void Backlog::put_back(size_t size) const {
  ::lseek(static_cast<int>(reader.handle_), -static_cast<off_t>(size), SEEK_CUR);
}

ErrorCapture::ErrorCapture() {
  if (is_capturing) fail("standard error is being captured already");
  const int held = static_cast<int>(Backlog::of_this_process().writer.handle_);
  real_error = ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  ::dup2(held, STDERR_FILENO);
  is_capturing = true;
}

ErrorCapture::~ErrorCapture() {
  ::dup2(real_error, STDERR_FILENO);
  pass_on(Backlog::of_this_process().take());
  ::close(real_error);
  is_capturing = false;
}

void ErrorCapture::pass_on(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t count = ::write(real_error, text.data(), text.size());
    if (count < 0 && errno != EINTR) return;
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace lockstep
