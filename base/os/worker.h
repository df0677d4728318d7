#pragma once

// Work in a process of its own, so that a crash or a hang in it can be survived. A worker is this same
// program started again: it has the environment, the limits and the working folder of its parent, but none of
// its memory.

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/os/backlog.h"
#include "base/os/file.h"

namespace lockstep {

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
  /// renamed or replaced. It never outlives this process; on Linux, not even the calling thread.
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
  /// After stop(): whether something other than its own code ended it, such as SIGKILL for lack of memory, or
  /// the Task Manager.
  bool was_killed() const { return was_killed_; }
  /// After stop(): what its ErrorCapture still held. That has been passed on to standard error.
  const std::string& last_words() const { return last_words_; }

 private:
  /// The system's process, and the channel to it.
  class Process;

  static const Task* find_task(std::string_view name);
  void take_last_words();

  /// Null unless main() has called serve(). Without that call a worker would run main() again, and start
  /// another.
  static inline const char* program_name_ = nullptr;
  static inline const Task* first_task_ = nullptr;
  static inline bool may_print_ = true;

  Backlog backlog_ = Backlog::create();
  std::unique_ptr<Process> process_;
  bool was_killed_ = false;
  std::string last_words_;
};

}  // namespace lockstep
