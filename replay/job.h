#pragma once

// A worker's share of a replay, and how the worker carries it out.

#include "replay/messages.h"
#include "replay/native/folder.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// All that a worker needs besides the trace. It is plain data, settled by the supervisor: the worker reads
/// no policy or native folder again, since they may have changed.
struct Job {
  Options options;
  Plan plan;
  NativeFolder natives;
  uint64_t seed = 0;  ///< As in engine::Settings.

  // What became of earlier workers.
  /// The steps up to this one have their results. A chain runs them again in silence, for their drift.
  uint64_t resume_after = 0;
  /// A checkpoint that is later than plan.start and precedes all that is left to do.
  std::optional<trace::Checkpoint> restart;
  /// The last steps of the runs in which a native engine has ended a worker. No later worker warms up with
  /// them.
  std::set<uint64_t> fatal_runs;
  /// Why the engine's library ended a worker while it compiled each of these. No later worker loads them.
  std::map<trace::ModuleId, std::string> barred_modules;
  /// How a shim ended a worker as it started, which includes compiling the hashing kernel.
  std::string hashing_problem;

  const trace::Checkpoint& start() const { return restart ? *restart : plan.start; }
};

/// Starts the engine in this process and runs the job. It throws nothing, and its last message is Ended.
void run_job(const trace::Reader& reader, const Job& job, const std::function<void(Message)>& send);

}  // namespace lockstep::replay
