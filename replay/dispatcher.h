#pragma once

#include <utility>

#include "replay/cpu_fallback.h"
#include "replay/native/kernels.h"
#include "replay/native/perturber.h"

namespace lockstep::replay {

/// Runs each launch where it belongs: as a native kernel, as the recorded one, or in a chain on the cpu
/// engine.
class Dispatcher {
 public:
  Dispatcher(Replica& replica, Memory& memory, const Options& options, const Plan& plan,
             const NativeFolder& natives)
      : replica_(replica),
        memory_(memory),
        options_(options),
        plan_(plan),
        natives_(natives, replica, plan.last_step) {}

  NativeKernels& natives() { return natives_; }

  /// Call it for every event, once the engine is done with it.
  void note(const trace::Event& event);

  /// Call it before launch(), and before memory is loaded for it. It names the kernel in `result`, and throws
  /// Unsupported if it is plain already that the launch cannot run.
  void admit(const trace::Launch& launch, compare::StepResult& result);

  /// Says in `result` what ran, and for how long. `relocated` are the launch's parameters. `starting` is
  /// called before the work that may fault or hang, and `finished` after it.
  void launch(const trace::Launch& launch, const Parameters& relocated, compare::StepResult& result,
              const std::function<void()>& starting, const std::function<void()>& finished);

  /// For a skipped launch: runs the part of its native kernel that prepares data for later launches, on
  /// golden state. So data that goes stale in a replay of the whole trace goes stale in a replay of a part
  /// too.
  void warm_up(const trace::Launch& launch, uint64_t step);

  /// Runs a native kernel on the engine, through a Perturber if the plan says so. Call it after `starting`.
  void run_perturbed(const Perturber::Launch& launch);
  /// Of the launches since the last call.
  Sensitivity take_sensitivity() { return std::exchange(sensitivity_, {}); }

 private:
  /// The launch as the engine or a native kernel takes it. Throws Unsupported if the engine lacks a part.
  trace::Launch prepare(trace::Launch launch, const Parameters& relocated, bool is_native);
  engine::LaunchReport launch_native(NativeKernel& native, const trace::Launch& prepared, uint64_t step,
                                     const std::function<void()>& starting,
                                     const std::function<void()>& finished);
  CpuFallback& cpu_fallback();

  Replica& replica_;
  Memory& memory_;
  const Options& options_;
  const Plan& plan_;
  NativeKernels natives_;
  Sensitivity sensitivity_;
  uint64_t events_ = 0;                        ///< How many have been noted.
  std::unique_ptr<CpuFallback> cpu_fallback_;  ///< Made when it is first needed.
};

}  // namespace lockstep::replay
