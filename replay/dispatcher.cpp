#include "replay/dispatcher.h"

#include "engine/common/measured_gpu.h"
#include "engine/table.h"
#include "replay/native/phases.h"

namespace lockstep::replay {
namespace {

constexpr const char* switched_off = "it was switched off";

/// A shim may run a native kernel when it is asked for the recorded one. Only its own report counts as proof.
void note_backend(const engine::LaunchReport& report, bool handed_over, compare::StepResult& result) {
  result.native = report.native.value_or(false);
  if (!handed_over || result.native) return;
  result.fallback = !report.native            ? "the shim's log does not say which kernel it ran"
                    : report.fallback.empty() ? "the shim ran the translated kernel"
                                              : "the shim says: " + report.fallback;
}

}  // namespace

void Dispatcher::note(const trace::Event& event) {
  ++events_;
  natives_.note(event);
  if (cpu_fallback_) cpu_fallback_->note(event);
}

trace::Launch Dispatcher::prepare(trace::Launch launch, const Parameters& relocated, bool is_native) {
  const trace::Kernel& kernel = replica_.state.kernel(launch.kernel);
  // This comes first, so that no module is compiled for a launch that cannot run.
  replica_.require(relocated.references);
  if (is_native) {
    for (const trace::ResourceId id : replica_.state.variables_of(kernel.module))
      replica_.placement.require_resource(id);
  } else {
    const Replacement* replacement = natives_.folder().find(kernel);
    const bool shim_replaces_it = replica_.modules.require(kernel, replacement != nullptr);
    if (shim_replaces_it && replacement != nullptr) apply_shared_bytes(replacement->shared_bytes, launch);
  }
  launch.parameters = relocated.bytes;
  return launch;
}

void Dispatcher::run_perturbed(const Perturber::Launch& launch) {
  if (!plan_.trial) return launch.native();
  auto& engine = dynamic_cast<engine::Perturbable&>(replica_.engine);
  sensitivity_.add(Perturber(engine, replica_.state, *plan_.trial).run(launch));
  launch.starting();
}

engine::LaunchReport Dispatcher::launch_native(NativeKernel& native, const trace::Launch& prepared,
                                               uint64_t step, const std::function<void()>& starting,
                                               const std::function<void()>& finished) {
  const trace::Kernel& kernel = replica_.state.kernel(prepared.kernel);
  std::optional<engine::LaunchReport> report;  // Of the usual run, which comes first.
  const auto run_native = [&] {
    engine::LaunchReport latest = native.launch(prepared, step);
    if (!report) report = std::move(latest);
  };
  const auto run_recorded = [&] {
    replica_.modules.require(kernel);
    replica_.engine.launch(kernel, prepared);
  };
  if (native.runs_on_engine()) {
    run_perturbed({kernel.name, run_native, run_recorded, starting, finished});
  } else {
    run_native();
  }
  native.note_launched(prepared);
  return report.value_or(engine::LaunchReport());
}

CpuFallback& Dispatcher::cpu_fallback() {
  if (!cpu_fallback_)
    cpu_fallback_ = std::make_unique<CpuFallback>(replica_, memory_, plan_, options_.time_limit, events_);
  return *cpu_fallback_;
}

void Dispatcher::admit(const trace::Launch& launch, compare::StepResult& result) {
  const trace::Kernel& kernel = replica_.state.kernel(launch.kernel);
  const NativeFolder& folder = natives_.folder();
  result.kernel = kernel.name;
  if (folder.fallbacks.contains(kernel.id)) result.fallback = folder.fallbacks.at(kernel.id);
  // A chain has the CPU fallback still to try.
  if (plan_.mode == compare::Mode::chained) return;
  if (plan_.cpu_kernels.contains(kernel.name)) throw Unsupported(switched_off);
  if (natives_.find(kernel) != nullptr) return;
  if (replica_.placement.lacks_anything()) replica_.require(replica_.relocate(launch).references);
  replica_.modules.require(kernel, folder.find(kernel) != nullptr);
}

void Dispatcher::launch(const trace::Launch& launch, const Parameters& relocated, compare::StepResult& result,
                        const std::function<void()>& starting, const std::function<void()>& finished) {
  const trace::Kernel& kernel = replica_.state.kernel(launch.kernel);
  NativeKernel* native = natives_.find(kernel);
  const bool handed_over = native == nullptr && natives_.folder().find(kernel) != nullptr;

  engine::LaunchReport report;
  try {
    if (plan_.cpu_kernels.contains(kernel.name)) throw Unsupported(switched_off);
    const trace::Launch prepared = prepare(launch, relocated, native != nullptr);
    if (launch.limits != trace::Limits()) replica_.engine.set_limits(launch.limits);
    result.native = native != nullptr;
    starting();
    if (native != nullptr) {
      report = launch_native(*native, prepared, result.step, starting, finished);
    } else {
      replica_.engine.launch(kernel, prepared);
      report = replica_.engine.last_launch();
      note_backend(report, handed_over, result);
    }
  } catch (const Unsupported& refusal) {
    result.native = false;
    // The recorded kernel must never vouch for a native one.
    if (plan_.mode != compare::Mode::chained || engine::traits(options_.engine).interprets ||
        native != nullptr || handed_over)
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
  engine::drop_if_measured(result.approximations, replica_.reader.device());
}

void Dispatcher::warm_up(const trace::Launch& launch, uint64_t step) {
  const trace::Kernel& kernel = replica_.state.kernel(launch.kernel);
  const Replacement* replacement = natives_.folder().find(kernel);
  if (replacement == nullptr) return;
  try {
    NativeKernel* native = natives_.find(kernel);
    const Parameters parameters = replica_.relocate(launch);
    if (native == nullptr && !replacement->has_prep) return;
    const trace::Launch relocated = prepare(launch, parameters, native != nullptr);
    if (native != nullptr && !native->leaves_state(relocated)) return;
    memory_.restore_golden();
    memory_.mark_dirty({});
    if (native != nullptr) {
      native->warm_up(relocated, step);
    } else {
      replica_.engine.launch(kernel, relocated);  // A shim prepares only as part of a whole launch.
    }
    memory_.restore_golden();
  } catch (const Unsupported&) {
    return;  // A launch that cannot run prepares nothing.
  }
}

}  // namespace lockstep::replay
