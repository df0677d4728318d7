#pragma once

#include "replay/cpu_fallback.h"
#include "replay/memory/parameters.h"
#include "replay/native/kernels.h"

namespace lockstep::replay {

/// Runs each launch where it belongs: as a native kernel, as the recorded one, or in a chain on the cpu
/// engine.
class Dispatcher {
 public:
  Dispatcher(engine::Engine& engine, const trace::Reader& reader, const Options& options, const Plan& plan,
             const NativeFolder& natives, const trace::State& state, ModuleFacts& facts,
             ModuleLoader& modules, const Placement& placement, Memory& memory);

  NativeKernels& natives() { return natives_; }

  /// Call it for every event, once that is done with.
  void note(const trace::Event& event);

  /// Says in `result` what ran, and for how long. `relocated` are the launch's parameters. `starting` is
  /// called before the work that may fault or hang, and `finished` after it.
  void launch(const trace::Launch& launch, const Parameters& relocated, compare::StepResult& result,
              const std::function<void()>& starting, const std::function<void()>& finished);

  /// For a launch that is skipped, with golden state to be had: lets its native kernel prepare what it would
  /// have, so that what goes stale in the whole run goes stale in a part of it too.
  void warm_up(const trace::Launch& launch);

 private:
  /// The launch as the engine or a native kernel takes it. Throws Unsupported if the engine lacks a part.
  trace::Launch prepare(trace::Launch launch, const Parameters& relocated, bool is_native);
  CpuFallback& cpu_fallback();

  engine::Engine& engine_;
  const trace::Reader& reader_;
  const Options& options_;
  const Plan& plan_;
  const trace::State& state_;
  ModuleFacts& facts_;
  ModuleLoader& modules_;
  const Placement& placement_;
  Memory& memory_;
  NativeKernels natives_;
  uint64_t events_ = 0;
  std::unique_ptr<CpuFallback> cpu_fallback_;  ///< Made when it is first needed.
};

}  // namespace lockstep::replay
