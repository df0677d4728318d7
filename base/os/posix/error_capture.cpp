#include "base/os/error_capture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace lockstep {
namespace {

constexpr std::array crash_signals{SIGABRT, SIGBUS, SIGILL, SIGSEGV};

// Global, for the signal handler.
int held = -1;
int real_error = -1;
off_t taken = 0;
std::array<struct sigaction, crash_signals.size()> earlier_actions;
std::function<void(std::string_view)> abort_handler;

void write_out(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(real_error, text.data(), text.size());
    if (count < 0 && errno != EINTR) return;
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

/// Safe in a signal handler.
void end_capture() {
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = ::pread(held, buffer.data(), buffer.size(), taken)) > 0; taken += count)
    write_out({buffer.data(), static_cast<size_t>(count)});
  ::dup2(real_error, STDERR_FILENO);
  for (size_t nth = 0; nth < crash_signals.size(); ++nth)
    ::sigaction(crash_signals[nth], &earlier_actions[nth], nullptr);
}

/// A library's last words are the ones that matter most.
void on_crash(int signal) {
  static std::array<char, 65536> last_words;
  const ssize_t count = std::max<ssize_t>(::pread(held, last_words.data(), last_words.size(), taken), 0);
  end_capture();
  if (signal == SIGABRT && abort_handler) abort_handler({last_words.data(), static_cast<size_t>(count)});
  ::raise(signal);
}

}  // namespace

ErrorCapture::ErrorCapture(std::function<void(std::string_view)> on_abort) {
  if (held >= 0) fail("standard error is being captured already");
  held = ::memfd_create("stderr", MFD_CLOEXEC);
  if (held < 0) fail("cannot capture standard error: {}", std::strerror(errno));
  ::fcntl(held, F_SETFL, O_APPEND);
  taken = 0;
  abort_handler = std::move(on_abort);
  real_error = ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  ::dup2(held, STDERR_FILENO);
  struct sigaction action {};
  action.sa_handler = on_crash;
  for (size_t nth = 0; nth < crash_signals.size(); ++nth)
    ::sigaction(crash_signals[nth], &action, &earlier_actions[nth]);
}

ErrorCapture::~ErrorCapture() {
  end_capture();
  ::close(real_error);
  ::close(held);
  held = -1;
}

std::string ErrorCapture::take() const {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0;
       (count = ::pread(held, buffer.data(), buffer.size(), taken + static_cast<off_t>(text.size()))) > 0;)
    text.append(buffer.data(), count);
  text.resize(text.rfind('\n') + 1);
  taken += static_cast<off_t>(text.size());
  return text;
}

void ErrorCapture::pass_on(std::string_view text) const {
  write_out(text);
}

}  // namespace lockstep
