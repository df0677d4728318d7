#pragma once

// Work in a process of its own, so that a crash or a hang in it can be survived. A worker is this same
// program started again: it has the environment, the limits and the working folder of its parent, but none of
// its memory.

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/os/file.h"

namespace lockstep {

class WaitClock;

class Worker {
 public:
  /// What the worker's side is given.
  struct Input {
    Bytes job;
    std::optional<File> file;
    std::function<void(ByteView message)> send;
  };

  /// A function that workers can run. Define it at namespace scope, so that it is there when serve() looks.
  class Task {
   public:
    Task(const char* name, void (*run)(Input& input)) noexcept;

   private:
    friend class Worker;

    const char* name_;
    void (*run_)(Input& input);
    const Task* next_;
  };

  /// For the start of main(), in every program that starts workers. In a worker it runs the task and does not
  /// return.
  static void serve(int argc, char** argv);
  /// What workers print goes to standard error, or after this call nowhere.
  static void discard_printing();

  /// The worker gets `file` still open, so it reads what this process reads even if the path has since been
  /// renamed or replaced. It is killed when the calling thread ends.
  Worker(const Task& task, ByteView job, const File* file = nullptr);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Kills the process if it still runs.
  ~Worker();

  enum class Outcome : uint8_t { message, ended, timed_out };

  /// Waits for the next message. Time for which either process is suspended does not count.
  Outcome receive(Bytes& message, std::chrono::milliseconds limit);

  /// Kills the process if it still runs, and says how it ended, as in "exited with status 1".
  std::string stop();
  /// After stop(): whether a signal ended it that its own code does not cause, such as SIGKILL for lack of
  /// memory, SIGTERM or SIGXCPU.
  bool was_killed() const { return was_killed_; }

 private:
  Outcome read_exactly(MutableByteView into, WaitClock& clock, std::chrono::milliseconds limit);

  int process_ = -1;
  int channel_ = -1;
  bool was_killed_ = false;
  /// receive() sends the job, so that its time limit also covers a worker that never reads it.
  Bytes job_;
  size_t sent_ = 0;
};

}  // namespace lockstep
