#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/child_process.h"

namespace lockstep {

/// Observes another process, which need not be a child of this one.
class ProcessWatch {
 public:
  enum class State : uint8_t {
    running,
    suspended,  ///< By a signal or a debugger.
    ended,      ///< Its parent has not asked for its status yet.
    gone,
  };

  explicit ProcessWatch(int id);
  ProcessWatch(const ProcessWatch&) = delete;
  ~ProcessWatch();

  int id() const { return id_; }
  /// Its command line when the watch began.
  const std::vector<std::string>& command() const { return command_; }
  /// `gone` also if a later process has taken the same id.
  State state() const;
  /// How it ended, once it is `gone`. Nothing if the system does not say, as Linux before 6.15 does not.
  std::optional<ExitStatus> status() const;
  void kill() const;

 private:
  int id_;
  intptr_t handle_;
  uint64_t started_ = 0;
  std::vector<std::string> command_;
};

/// The children of this process that have not ended.
std::vector<int> living_children();

}  // namespace lockstep
