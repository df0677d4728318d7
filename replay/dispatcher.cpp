#include "replay/dispatcher.h"

#include "engine/common/measured_gpu.h"

namespace lockstep::replay {
namespace {

/// Of a launch of the recorded kernel, which a shim may have replaced. Only its own word counts.
void note_backend(const engine::LaunchReport& report, bool handed_over, compare::StepResult& result) {
  result.native = report.native.value_or(false);
  if (!handed_over || result.native) return;
  result.fallback = !report.native            ? "the shim's log does not say which kernel it ran"
                    : report.fallback.empty() ? "the shim ran the translated kernel"
                                              : "the shim says: " + report.fallback;
}

}  // namespace

Dispatcher::Dispatcher(engine::Engine& engine, const trace::Reader& reader, const Options& options,
                       const Plan& plan, const NativeFolder& natives, const trace::State& state,
                       ModuleFacts& facts, ModuleLoader& modules, const Placement& placement, Memory& memory)
    : engine_(engine),
      reader_(reader),
      options_(options),
      plan_(plan),
      state_(state),
      facts_(facts),
      modules_(modules),
      placement_(placement),
      memory_(memory),
      natives_(natives, engine, state, placement) {}

void Dispatcher::note(const trace::Event& event) {
  ++events_;
  natives_.note(event);
  if (cpu_fallback_) cpu_fallback_->note(event);
}

trace::Launch Dispatcher::prepare(trace::Launch launch, const Parameters& relocated, bool is_native) {
  const trace::Kernel& kernel = state_.kernel(launch.kernel);
  // These come first, so that no module is compiled for a launch that cannot run.
  for (const Reference& reference : relocated.references) {
    placement_.require_resource(reference.resource);
    if (reference.handle) placement_.require_object(*reference.handle);
  }
  if (is_native) {
    for (const trace::ResourceId id : state_.variables_of(kernel.module)) placement_.require_resource(id);
  } else if (const bool shim_replaces_it = modules_.require(kernel); shim_replaces_it) {
    if (const Replacement* replacement = natives_.folder().find(kernel))
      apply_shared_bytes(replacement->shared_bytes, launch);
  }
  launch.parameters = relocated.bytes;
  return launch;
}

CpuFallback& Dispatcher::cpu_fallback() {
  if (!cpu_fallback_) {
    cpu_fallback_ = std::make_unique<CpuFallback>(reader_, plan_, options_.time_limit, events_, engine_,
                                                  placement_, memory_);
  }
  return *cpu_fallback_;
}

void Dispatcher::launch(const trace::Launch& launch, const Parameters& relocated, compare::StepResult& result,
                        const std::function<void()>& starting, const std::function<void()>& finished) {
  const trace::Kernel& kernel = state_.kernel(launch.kernel);
  const NativeFolder& folder = natives_.folder();
  result.kernel = kernel.name;
  if (folder.fallbacks.contains(kernel.id)) result.fallback = folder.fallbacks.at(kernel.id);
  NativeKernel* native = natives_.find(kernel);
  const bool handed_over = native == nullptr && folder.find(kernel) != nullptr;

  engine::LaunchReport report;
  try {
    if (options_.cpu_kernels.contains(kernel.name)) throw Unsupported("it was switched off");
    const trace::Launch prepared = prepare(launch, relocated, native != nullptr);
    if (launch.limits != trace::Limits()) engine_.set_limits(launch.limits);
    result.native = native != nullptr;
    starting();
    if (native != nullptr) {
      report = native->launch(prepared);
    } else {
      engine_.launch(kernel, prepared);
      report = engine_.last_launch();
      note_backend(report, handed_over, result);
    }
  } catch (const Unsupported& refusal) {
    result.native = false;
    // The recorded kernel must never vouch for a native one.
    if (plan_.mode != compare::Mode::chained || options_.engine == "cpu" || native != nullptr || handed_over)
      throw;
    finished();
    try {
      cpu_fallback().prepare(kernel);
      starting();
      report = cpu_fallback().launch(kernel, launch);
    } catch (const Unsupported& second) {
      if (std::string_view(second.what()) == refusal.what()) throw;
      fail<Unsupported>("{}; and on cpu, {}", refusal.what(), second.what());
    }
    result.on_cpu = refusal.what();
  }
  finished();
  result.seconds = report.seconds;
  result.approximations = std::move(report.approximations);
  engine::drop_if_measured(result.approximations, reader_.device());
}

void Dispatcher::warm_up(const trace::Launch& launch) {
  const trace::Kernel& kernel = state_.kernel(launch.kernel);
  const Replacement* replacement = natives_.folder().find(kernel);
  if (replacement == nullptr) return;
  try {
    NativeKernel* native = natives_.find(kernel);
    const Parameters parameters = relocate_parameters(launch.parameters, facts_.of_kernel(kernel), state_,
                                                      placement_.relocation(), launch.tensor_maps);
    if (native == nullptr && !replacement->has_prep) return;
    const trace::Launch relocated = prepare(launch, parameters, native != nullptr);
    if (native != nullptr && !native->leaves_state(relocated)) return;
    memory_.restore_golden();
    memory_.mark_dirty({});
    if (native != nullptr) {
      native->warm_up(relocated);
    } else {
      engine_.launch(kernel, relocated);  // A shim prepares only as part of a whole launch.
    }
    memory_.restore_golden();
  } catch (const Unsupported&) {
    return;  // A launch that cannot run prepares nothing.
  }
}

}  // namespace lockstep::replay
