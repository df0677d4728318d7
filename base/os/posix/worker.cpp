#include "base/os/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace lockstep {
namespace {

void send_message(int pipe, ByteView message) {
  Bytes framed(sizeof(uint32_t) + message.size());
  store(framed.data(), static_cast<uint32_t>(message.size()));
  std::ranges::copy(message, framed.begin() + sizeof(uint32_t));
  for (ByteView rest = framed; !rest.empty();) {
    const ssize_t count = ::write(pipe, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) ::_exit(1);
    rest = rest.subspan(std::max<ssize_t>(count, 0));
  }
}

[[noreturn]] void run_child(int pipe, const std::function<void(const Worker::Send&)>& body) noexcept {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A kernel's printf must not land in a report on standard output.
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  body([pipe](ByteView message) { send_message(pipe, message); });
  ::_exit(0);  // The parent's buffers and exit handlers are not ours to run.
}

}  // namespace

Worker::Worker(const std::function<void(const Send&)>& body) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
  process_ = ::fork();
  if (process_ == 0) {
    ::close(ends[0]);
    run_child(ends[1], body);
  }
  const int error = errno;
  ::close(ends[1]);
  pipe_ = ends[0];
  if (process_ < 0) {
    ::close(pipe_);
    fail("cannot start a worker process: {}", std::strerror(error));
  }
}

Worker::~Worker() {
  stop();
  ::close(pipe_);
}

Worker::Outcome Worker::receive(Bytes& message, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::array<uint8_t, sizeof(uint32_t)> size{};
  if (const Outcome outcome = read_exactly(size, deadline); outcome != Outcome::message) return outcome;
  message.resize(load<uint32_t>(size.data()));
  return read_exactly(message, deadline);
}

Worker::Outcome Worker::read_exactly(MutableByteView into,
                                     std::chrono::steady_clock::time_point deadline) const {
  while (!into.empty()) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd wanted{pipe_, POLLIN, 0};
    const int ready = ::poll(&wanted, 1, static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX)));
    if (ready == 0 && left.count() <= 0) return Outcome::timed_out;
    if (ready <= 0) continue;
    const ssize_t count = ::read(pipe_, into.data(), into.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return Outcome::ended;
    into = into.subspan(count);
  }
  return Outcome::message;
}

std::string Worker::stop() {
  if (process_ <= 0) return "had stopped";
  ::kill(process_, SIGKILL);
  int status = 0;
  while (::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  if (WIFSIGNALED(status))
    return fmt::format("died of signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace lockstep
