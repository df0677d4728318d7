#pragma once

// The side of a replay that stays in the caller's process, and so outlives whatever the engine does.

#include "replay/check/experiment.h"
#include "replay/check/repeats.h"
#include "replay/job.h"
#include "replay/replay.h"

namespace lockstep::replay {

struct Supervision {
  const Observer& observer;
  bool may_run_all_on_cpu = false;          ///< As in CpuUse.
  std::string no_engine;                    ///< Why the engine is not there, if that is known already.
  mutable Experiment::Records experiments;  ///< From earlier runs.
};

/// Runs workers until every selected step is in `result`, starting another after a fault or a hang. With
/// `repeats`, each step counts with its worst result so far. Returns the trials whose results have yet to be
/// judged; see Perturber.
std::set<uint32_t> supervise(const trace::Reader& reader, Job job, const Supervision& supervision,
                             Repeats* repeats, Result& result);

}  // namespace lockstep::replay
