#pragma once

#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Runs on the cpu engine a launch that the engine of a chained replay cannot run, on that engine's memory
/// as it is, drift and all.
///
/// It keeps a copy of that memory. Only pages whose hashes have changed since they were last moved go either
/// way.
class CpuFallback {
 public:
  /// Catches up with the first `events` events from the plan's start. `main` and `memory` are those of the
  /// chain's own engine.
  CpuFallback(const Replica& main, Memory& memory, const Plan& plan, std::chrono::milliseconds time_limit,
              uint64_t events);

  /// Call it for every later event, once the main engine is done with it.
  void note(const trace::Event& event);

  /// Brings the copy up to date. Throws Unsupported if the cpu engine lacks the kernel's module.
  void prepare(const trace::Kernel& kernel);
  /// Runs the launch as it was recorded, and writes what it changed to the engine. A fault is Unsupported
  /// too, since the engine had no part in it.
  engine::LaunchReport launch(const trace::Kernel& kernel, const trace::Launch& launch);

 private:
  void fetch(const trace::Resource& resource);
  void write_back();

  const Replica& main_;
  Memory& main_memory_;
  std::unique_ptr<engine::Engine> cpu_engine_;
  Replica cpu_;
  /// The main engine's hash of each page, from when it was last copied either way.
  std::map<trace::ResourceId, trace::LiveResource> copied_;
};

}  // namespace lockstep::replay
