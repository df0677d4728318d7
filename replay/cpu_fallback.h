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
  /// Starts after the first `events` events from the plan's start. The rest belong to the engine that it
  /// stands in for.
  CpuFallback(const trace::Reader& reader, const Plan& plan, std::chrono::milliseconds time_limit,
              uint64_t events, engine::Engine& engine, const Placement& placement, Memory& memory);

  /// Call it for every later event, once that is done with.
  void note(const trace::Event& event);

  /// Brings the copy up to date. Throws Unsupported if the cpu engine lacks the kernel's module.
  void prepare(const trace::Kernel& kernel);
  /// Runs the launch as it was recorded, and writes what it changed to the engine. A fault is Unsupported
  /// too, since the engine had no part in it.
  engine::LaunchReport launch(const trace::Kernel& kernel, const trace::Launch& launch);

 private:
  void fetch(const trace::Resource& resource);
  void write_back();

  engine::Engine& engine_;
  const Placement& engine_placement_;
  Memory& engine_memory_;

  std::unique_ptr<engine::Engine> cpu_;
  trace::State state_;
  ModuleFacts facts_;
  ModuleLoader modules_;
  Placement placement_;
  /// The engine's hashes of the pages as the copy has them.
  std::map<trace::ResourceId, trace::LiveResource> copied_;
};

}  // namespace lockstep::replay
