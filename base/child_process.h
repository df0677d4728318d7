#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// This process's environment, as NAME=VALUE.
std::vector<std::string> current_environment();
/// For the libraries that this process will load. No other thread may be running.
void set_environment_variable(const std::string& name, const std::string& value);

struct ExitStatus {
  int code = 0;    ///< As a shell gives it: 128 + the signal, if one killed the program.
  int signal = 0;  ///< 0 if it exited by itself.
};

/// Another program, running in the foreground with this process's standard streams. While this object
/// lives, the signals that ask a program to stop go to that one and leave this one running. One at a time.
class ChildProcess {
 public:
  /// Searches PATH as a shell does. Throws an Error if the program cannot be run.
  ChildProcess(const std::vector<std::string>& command, const std::vector<std::string>& environment);
  ~ChildProcess();

  int id() const { return id_; }
  /// Nothing while it runs.
  std::optional<ExitStatus> poll();
  ExitStatus wait();

 private:
  class SignalRelay;

  void reap(int flags);

  std::unique_ptr<SignalRelay> relay_;
  int id_ = 0;
  std::optional<ExitStatus> status_;
};

}  // namespace lockstep
