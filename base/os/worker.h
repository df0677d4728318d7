#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "base/bytes.h"

namespace lockstep {

/// Runs a function in a process of its own, so that a crash or a hang in it can be survived.
/// The process is a fork: start it while no other thread runs and no GPU driver is initialised.
class Worker {
 public:
  using Send = std::function<void(ByteView)>;

  explicit Worker(const std::function<void(const Send&)>& body);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Kills the process if it still runs.
  ~Worker();

  enum class Outcome : uint8_t { message, ended, timed_out };

  /// Waits for the next message.
  Outcome receive(Bytes& message, std::chrono::milliseconds limit);

  /// Kills the process if it still runs, and says how it ended, as in "died of Segmentation fault".
  std::string stop();

 private:
  Outcome read_exactly(MutableByteView into, std::chrono::steady_clock::time_point deadline) const;

  int process_ = -1;
  int pipe_ = -1;
};

}  // namespace lockstep
