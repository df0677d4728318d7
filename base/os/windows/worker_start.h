#pragma once

#include <cstdint>

namespace lockstep::windows {

/// A worker's command line: the program, this word, and the handle of the memory that holds a WorkerStart.
inline constexpr const char* worker_marker = "--lockstep-worker";

/// What a worker finds in the memory that it shares with its parent. The task's name, the file's path and the
/// job follow, in that order.
struct WorkerStart {
  /// Inherited handles. `file` is 0 if there is none.
  intptr_t channel, backlog_writer, backlog_reader, file;
  uint64_t task_size, path_size, job_size;
  /// The worker sets it when its own code ends it. An exit code alone does not tell: the Task Manager's is 1.
  bool ended_itself;
};

}  // namespace lockstep::windows
