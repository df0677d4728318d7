#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// This process's environment, as NAME=VALUE.
std::vector<std::string> current_environment();
/// Sets it in this process, for libraries that it loads later. No other thread may be running.
void set_environment_variable(const std::string& name, const std::string& value);
/// What separates the entries of a list like PATH.
extern const char path_list_separator;

struct ExitStatus {
  int code = 0;    ///< As a shell gives it: 128 + the signal, if one killed the program.
  int signal = 0;  ///< 0 if it exited by itself.
};

/// As in "Segmentation fault".
std::string signal_name(int signal);

/// From now on, a write past the limit on a file's size fails, instead of killing this process. Programs that
/// it starts are not affected.
void survive_file_size_limit();

/// Another program, running in the foreground with this process's standard streams. While this object
/// lives, the signals that ask a program to stop go to that one and leave this one running. One at a time.
class ChildProcess {
 public:
  /// What becomes of the program's descendants when their parent ends. If they are `adopted`, they become
  /// children of this process, and poll() collects the status of every child that this process has.
  enum class Orphans : uint8_t { left, adopted };

  /// Searches PATH as a shell does. Throws an Error if the program cannot be run.
  ChildProcess(const std::vector<std::string>& command, const std::vector<std::string>& environment,
               Orphans treatment = Orphans::left);
  ~ChildProcess();

  /// Nothing while it runs.
  std::optional<ExitStatus> poll();
  ExitStatus wait();
  /// The program and the orphans that poll() has found ended since the last call, by id.
  std::map<int, ExitStatus> take_ended();
  /// The descendants that run on without their parents.
  std::vector<int> orphans() const;
  /// Whether a signal has asked this process to stop.
  static bool was_interrupted();

 private:
  class SignalRelay;

  /// False if no child had ended.
  bool reap(int flags);

  std::unique_ptr<SignalRelay> relay_;
  bool adopts_;
  /// Children that this process had already, as after a shell's `>(...)`. They are not the program's orphans.
  std::vector<int> other_children_;
  int id_ = 0;
  std::optional<ExitStatus> status_;
  std::map<int, ExitStatus> ended_;
};

}  // namespace lockstep
