#pragma once

// How a job gets to a worker process, and its messages come back.

#include "base/os/worker.h"
#include "replay/job.h"

namespace lockstep::replay {

/// Starts a process that calls run_job() on the file that `reader` has open.
Worker start_worker(const trace::Reader& reader, const Job& job);

/// As Worker::receive(). `message` counts only if the outcome says that one came.
Worker::Outcome receive_message(Worker& worker, Message& message, std::chrono::milliseconds limit);

}  // namespace lockstep::replay
