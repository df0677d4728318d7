#pragma once

// How a job gets to a worker process, and its messages come back.

#include "base/os/worker.h"
#include "replay/job.h"

namespace lockstep::replay {

/// Starts a process that calls run_job() on the file that `reader` has open.
Worker start_worker(const trace::Reader& reader, const Job& job);

Message decode_message(ByteView bytes);

}  // namespace lockstep::replay
