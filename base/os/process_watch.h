#pragma once

// Processes that need not be children of this one.

#include <optional>
#include <string>
#include <vector>

#include "base/os/child_process.h"

namespace lockstep {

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
  /// As it was when the watch began.
  const std::vector<std::string>& command() const { return command_; }
  /// A later process with the same id is not mistaken for it.
  State state() const;
  /// Of one that is gone. Linux tells from 6.15 on.
  std::optional<ExitStatus> status() const;
  void kill() const;

 private:
  int id_;
  int descriptor_;
  uint64_t started_ = 0;
  std::vector<std::string> command_;
};

/// The children of this process that have not ended.
std::vector<int> living_children();

}  // namespace lockstep
