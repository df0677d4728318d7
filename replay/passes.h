#pragma once

// One replay may go through its steps several times, since no single pass exposes every fault.

#include "replay/supervisor.h"

namespace lockstep::replay {

/// Runs all the passes that the job needs, and leaves the worst of them in `result`.
void run_passes(const trace::Reader& reader, const Job& job, const Supervision& supervision, Result& result);

}  // namespace lockstep::replay
