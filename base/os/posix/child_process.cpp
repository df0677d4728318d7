#include "base/os/child_process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/os/posix/wait_status.h"
#include "base/os/process_watch.h"
#include "base/os/this_process.h"

namespace lockstep {
namespace {

std::atomic<pid_t> relay_target = 0;
std::atomic<bool> interrupted = false;

void relay(int signal, siginfo_t* info, void* /*context*/) {
  const int saved = errno;
  if (signal != SIGUSR1 && signal != SIGUSR2) interrupted = true;
  // What the terminal sends has reached the whole process group already.
  const pid_t target = relay_target;
  if (target != 0 && info->si_code != SI_KERNEL && info->si_pid != target) ::kill(target, signal);
  errno = saved;
}

/// Unlike ignoring a signal, catching it is not inherited by another program.
struct sigaction do_nothing() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  return action;
}

/// A signal that is ignored, as under nohup, has to stay ignored in the child.
bool is_ignored(int signal) {
  struct sigaction old {};
  ::sigaction(signal, nullptr, &old);
  return old.sa_handler == SIG_IGN;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

const char path_list_separator = ':';

void set_environment_variable(const std::string& name, const std::string& value) {
  ::setenv(name.c_str(), value.c_str(), 1);
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

std::string signal_name(int signal) {
  return ::strsignal(signal);
}

void survive_file_size_limit() {
  const struct sigaction action = do_nothing();
  if (!is_ignored(SIGXFSZ)) ::sigaction(SIGXFSZ, &action, nullptr);
}

void prepare_program(int /*argc*/, char** /*argv*/) {
  survive_file_size_limit();
}

class ChildProcess::SignalRelay {
 public:
  SignalRelay() {
    struct sigaction action {};
    action.sa_sigaction = relay;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    interrupted = false;
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
      if (!is_ignored(signal)) replace(signal, action);
    }
    // A message to a reader that has left must not end this process before the program.
    if (!is_ignored(SIGPIPE)) replace(SIGPIPE, do_nothing());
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
                           const std::vector<std::string>& environment, Orphans treatment)
    : relay_(std::make_unique<SignalRelay>()), adopts_(treatment == Orphans::adopted) {
  if (command.empty()) fail("no program to run");
  if (adopts_) {
    other_children_ = living_children();
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  }
  const int error = ::posix_spawnp(&id_, command[0].c_str(), nullptr, nullptr, pointers_to(command).data(),
                                   pointers_to(environment).data());
  if (error != 0) fail("cannot run {}: {}", command[0], std::strerror(error));
  relay_target = id_;
}

ChildProcess::~ChildProcess() {
  if (adopts_) ::prctl(PR_SET_CHILD_SUBREAPER, 0);
}

bool ChildProcess::reap(int flags) {
  int status = 0;
  const pid_t reaped = ::waitpid(adopts_ ? -1 : id_, &status, flags);
  if (reaped < 0 && errno != EINTR && !status_) fail("cannot wait for the program: {}", std::strerror(errno));
  if (reaped <= 0) return false;
  ended_[reaped] = exit_status_of(status);
  if (reaped == id_ && !status_) {
    relay_target = 0;
    status_ = ended_[reaped];
  }
  return true;
}

std::optional<ExitStatus> ChildProcess::poll() {
  while (reap(WNOHANG)) {
  }
  return status_;
}

ExitStatus ChildProcess::wait() {
  while (!status_) reap(0);
  return *status_;
}

std::map<int, ExitStatus> ChildProcess::take_ended() {
  return std::exchange(ended_, {});
}

std::vector<int> ChildProcess::orphans() const {
  std::vector<int> children = living_children();
  std::erase_if(children, [&](int id) { return id == id_ || std::ranges::count(other_children_, id) != 0; });
  return children;
}

bool ChildProcess::was_interrupted() {
  return interrupted;
}

}  // namespace lockstep
