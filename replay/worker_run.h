#pragma once

#include "replay/messages.h"
#include "replay/native/folder.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// All that a worker needs.
struct Job {
  const trace::Reader& reader;
  const Options& options;
  const Plan& plan;
  const NativeFolder& natives;
  uint64_t seed = 0;  ///< As in engine::Settings.
  /// The last steps of the runs in which a native engine has ended a worker. No later one rehearses them.
  std::set<uint64_t> fatal_runs;
  std::map<trace::ModuleId, std::string> barred_modules;  ///< As in LoadGuard.
};

/// The worker's side of a replay: starts the engine and runs the selected steps after `resume_after`,
/// all of which follow `start`. A chain runs the earlier ones again in silence, for their drift. It throws
/// nothing, and its last message says why it ended.
void run_job(const Job& job, const trace::Checkpoint& start, uint64_t resume_after,
             const std::function<void(const Message&)>& send);

}  // namespace lockstep::replay
