#include "base/child_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace lockstep {
namespace {

std::atomic<pid_t> relay_target = 0;

void relay(int signal, siginfo_t* info, void* /*context*/) {
  const int saved = errno;
  // What the terminal sends has reached the whole process group already.
  const pid_t target = relay_target;
  if (target != 0 && info->si_code != SI_KERNEL && info->si_pid != target) ::kill(target, signal);
  errno = saved;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

void set_environment_variable(const std::string& name, const std::string& value) {
  ::setenv(name.c_str(), value.c_str(), 1);
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

class ChildProcess::SignalRelay {
 public:
  SignalRelay() {
    struct sigaction action {};
    action.sa_sigaction = relay;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      // A signal that is ignored, as under nohup, stays ignored in the child.
      struct sigaction old {};
      ::sigaction(signal, nullptr, &old);
      if (old.sa_handler != SIG_IGN) replace(signal, action);
    }
    // Were it ignored, the child's status would be thrown away.
    replace(SIGCHLD, {});
  }

  ~SignalRelay() {
    relay_target = 0;
    for (const auto& [signal, action] : replaced_) ::sigaction(signal, &action, nullptr);
  }

 private:
  void replace(int signal, const struct sigaction& action) {
    struct sigaction old {};
    ::sigaction(signal, &action, &old);
    replaced_.emplace_back(signal, old);
  }

  std::vector<std::pair<int, struct sigaction>> replaced_;
};

ChildProcess::ChildProcess(const std::vector<std::string>& command,
                           const std::vector<std::string>& environment)
    : relay_(std::make_unique<SignalRelay>()) {
  if (command.empty()) fail("no program to run");
  const int error = ::posix_spawnp(&id_, command[0].c_str(), nullptr, nullptr, pointers_to(command).data(),
                                   pointers_to(environment).data());
  if (error != 0) fail("cannot run {}: {}", command[0], std::strerror(error));
  relay_target = id_;
}

ChildProcess::~ChildProcess() = default;

void ChildProcess::reap(int flags) {
  int status = 0;
  const pid_t reaped = ::waitpid(id_, &status, flags);
  if (reaped < 0 && errno != EINTR) fail("cannot wait for the program: {}", std::strerror(errno));
  if (reaped != id_) return;
  relay_target = 0;
  status_ = WIFSIGNALED(status) ? ExitStatus{128 + WTERMSIG(status), WTERMSIG(status)}
                                : ExitStatus{WEXITSTATUS(status), 0};
}

std::optional<ExitStatus> ChildProcess::poll() {
  if (!status_) reap(WNOHANG);
  return status_;
}

ExitStatus ChildProcess::wait() {
  while (!status_) reap(0);
  return *status_;
}

}  // namespace lockstep
