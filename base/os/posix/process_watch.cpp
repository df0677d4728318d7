#include "base/os/process_watch.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/os/posix/wait_status.h"
#include "base/parse.h"

namespace lockstep {
namespace {

using State = ProcessWatch::State;

/// Empty if the process is gone.
std::vector<std::string> read_fields(int id, const char* file, char separator, char after = '\0') {
  std::string text;
  const int descriptor = ::open(fmt::format("/proc/{}/{}", id, file).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = ::read(descriptor, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  ::close(descriptor);
  if (after != '\0') text.erase(0, text.rfind(after) + 2);
  return split(text, separator);
}

struct Facts {
  State state = State::gone;
  int parent = 0;
  uint64_t started = 0;
};

Facts facts_of(int id) {
  // Counted from behind the name, which may hold anything.
  enum Field : uint8_t { state = 0, parent = 1, threads = 17, started = 19 };
  const std::vector<std::string> fields = read_fields(id, "stat", ' ', ')');
  if (fields.size() <= started) return {};
  Facts facts{State::running, std::stoi(fields[parent]), std::stoull(fields[started])};
  if (fields[state] == "T" || fields[state] == "t") facts.state = State::suspended;
  // A process whose first thread has left reads as a zombie while the others run.
  if ((fields[state] == "Z" || fields[state] == "X") && std::stoi(fields[threads]) <= 1)
    facts.state = State::ended;
  return facts;
}

}  // namespace

ProcessWatch::ProcessWatch(int id)
    : id_(id),
      handle_(::syscall(SYS_pidfd_open, id, 0)),
      started_(facts_of(id).started),
      command_(read_fields(id, "cmdline", '\0')) {}

ProcessWatch::~ProcessWatch() {
  if (handle_ >= 0) ::close(static_cast<int>(handle_));
}

State ProcessWatch::state() const {
  const Facts facts = facts_of(id_);
  return facts.started == started_ ? facts.state : State::gone;
}

std::optional<ExitStatus> ProcessWatch::status() const {
  // PIDFD_GET_INFO and its first structure, which the headers that we build with lack.
  constexpr uint64_t exit_bit = 1 << 3;
  struct Info {
    uint64_t mask = exit_bit;
    std::array<uint32_t, 13> others{};
    int32_t status = 0;
  } info;
  if (::ioctl(static_cast<int>(handle_), _IOWR(0xFF, 11, Info), &info) != 0 || (info.mask & exit_bit) == 0)
    return std::nullopt;
  return exit_status_of(info.status);
}

void ProcessWatch::kill() const {
  if (state() != State::gone) ::kill(id_, SIGKILL);
}

std::vector<int> living_children() {
  std::vector<int> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto id = static_cast<int>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    const Facts facts = id > 0 ? facts_of(id) : Facts{};
    if (facts.parent == ::getpid() && facts.state != State::ended) children.push_back(id);
  }
  return children;
}

}  // namespace lockstep
