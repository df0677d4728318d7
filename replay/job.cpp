#include "replay/job.h"

#include <algorithm>
#include <utility>

#include "engine/table.h"
#include "replay/native/runner.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

using namespace message;
using Cause = Ended::Cause;
using Send = std::function<void(Message)>;

engine::Settings settings_for(const Job& job) {
  engine::Settings settings{.library = job.options.library,
                            .relocate = job.options.relocate,
                            .time_limit = job.options.time_limit,
                            .allow_gfx_override = job.options.allow_gfx_override,
                            .handed_over = job.natives.for_shim,
                            .hashing_problem = job.hashing_problem,
                            .seed = job.seed};
  for (const auto& [kernel, file] : job.natives.replacements) {
    const Replacement& replacement = job.natives.files[file];
    if (replacement.handed_over && replacement.problem.empty()) settings.handed_over_kernels.insert(kernel);
  }
  for (const Region& region : job.plan.regions) settings.ranges.push_back(region.range);
  return settings;
}

/// A chain starts from golden state where the trace has it, and else at the beginning.
bool must_execute(const trace::Reader& reader, const Job& job, const trace::Step& step, bool selected) {
  if (job.plan.mode == compare::Mode::isolated) return selected;
  return step.number >= job.plan.first_step || reader.header().goldens != trace::Goldens::steps;
}

/// Whether a chain takes the step's golden in place of running it. It does for a launch that --skip-kernel
/// names, unless that would keep an earlier difference from the outputs, which alone are judged.
bool takes_golden(const trace::Reader& reader, const Job& job, const trace::Step& step,
                  const trace::State& state, bool has_drift) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  return launch != nullptr && reader.header().goldens == trace::Goldens::steps &&
         job.plan.skipped_kernels.contains(state.kernel(launch->kernel).name) &&
         !(job.options.outputs_only && has_drift);
}

/// Holds each file against the device and the recorded parameters. Where a program loads a module again and
/// again, the first time will do.
void load_natives(const NativeFolder& folder, NativeKernels& natives, const Send& send) {
  std::map<std::string, std::vector<std::vector<trace::Parameter>>> layouts;
  for (const auto& [id, file] : folder.replacements) {
    const trace::Kernel& kernel = folder.recorded.at(id).kernel;
    if (std::ranges::count(layouts[kernel.name], kernel.parameters) != 0) continue;
    layouts[kernel.name].push_back(kernel.parameters);
    send(LoadingNative{folder.files[file].path.string()});
    Loaded loaded;
    try {
      natives.find(kernel);
    } catch (const Unsupported& refusal) {
      loaded.refusal = refusal.what();
    }
    send(loaded);
  }
}

/// A library that fails here leaves golden state in place of its intermediates, so the supervisor is told,
/// unless an earlier worker has got this far.
void warm_up_run(const Job& job, const NativeRun& run, std::span<const trace::Step> steps, bool is_new,
                 NativeRunner& runner, const Send& send) {
  if (job.fatal_runs.contains(run.steps.last)) return runner.skip(run, steps);
  compare::StepResult result{.step = run.steps.last, .kernel = run.name};
  const auto executing = [&](const std::string&) { send(Executing{.step = result, .selected = false}); };
  try {
    runner.warm_up(run, steps, {executing, [&] { send(Executed()); }});
  } catch (const Unsupported& error) {
    runner.skip(run, steps);
    result.reason = error.what();
    send(is_new ? Message(WarmUpFailed{result}) : Executed());
  }
}

/// Counts what is read for each step. Whatever is decompressed once the engine has run it is for comparing.
class ReadMeter {
 public:
  explicit ReadMeter(const trace::Reader& reader) : reader_(reader) {}

  void executed() { reads_.inputs += take_decompressed(); }

  Reads take(const Memory& memory) {
    reads_.goldens += take_decompressed() + growth(read_ahead_, memory.pages_read_ahead());
    reads_.read_back = growth(read_back_, memory.pages_read_back());
    return std::exchange(reads_, {});
  }

 private:
  static uint64_t growth(uint64_t& last, uint64_t now) { return now - std::exchange(last, now); }
  uint64_t take_decompressed() { return growth(decompressed_, reader_.pages_decompressed()); }

  const trace::Reader& reader_;
  Reads reads_;
  uint64_t decompressed_ = reader_.pages_decompressed();
  uint64_t read_ahead_ = 0;
  uint64_t read_back_ = 0;
};

Ended run_steps(const trace::Reader& reader, const Job& job, engine::Engine& engine, const Send& send) {
  const trace::Checkpoint& start = job.start();
  ReadMeter meter(reader);
  const auto announce_module = [&](std::optional<trace::ModuleId> id) {
    send(id ? Message(Compiling{*id}) : Loaded());
  };
  Executor executor(engine, reader, job.options, job.plan, job.natives,
                    {job.barred_modules, announce_module});
  NativeRunner runner(executor, job.options);
  if (job.resume_after == 0) load_natives(job.natives, executor.natives(), send);
  executor.start_at(start);
  StepFilter filter(job.options.selection, reader.header().goldens, &job.plan.runs, start.census);
  Ended last;
  bool has_drift = false;
  std::vector<trace::Step> held;  // The steps of a native engine's run that has not ended yet.
  for_each_event_after(reader, start, [&](const trace::Event& event) {
    // The engine sees an event before the state does, and the plan validated it against another start.
    if (job.restart) executor.state().validate(event);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr) {
      executor.pass(event);
      return true;
    }
    const std::optional<compare::StepResult> selected = filter.next(*step, executor.state());
    const NativeRun* run = job.plan.runs.holding(step->number);
    if (run != nullptr) {
      if (step->number == run->steps.first) held.clear();
      held.push_back(*step);
      if (step->number != run->steps.last) return true;
    }
    const bool is_reported = step->number <= job.resume_after;
    // A missing output shows only in the steps that read it, so those must not go unjudged.
    if (!selected && run == nullptr && step->number > job.plan.first_step) {
      if (const std::string hole = executor.hole_in_reach(*step); !hole.empty())
        send(UnjudgedReader{fmt::format("step {} {}; select that step too", step->number, hole)});
    }
    if (step->number > job.plan.last_step) {
      for (const trace::Step& passed : run != nullptr ? std::span(std::as_const(held)) : std::span(step, 1))
        executor.pass(passed);
      return !executor.memory().holes().empty();
    }
    if ((is_reported && job.plan.mode == compare::Mode::isolated) ||
        !must_execute(reader, job, *step, selected.has_value()) ||
        (run == nullptr && takes_golden(reader, job, *step, executor.state(), has_drift))) {
      if (run != nullptr) {
        warm_up_run(job, *run, held, !is_reported, runner, send);
        return true;
      }
      // A warm-up starts from golden state, which would end a chain's drift.
      if (!selected && !must_execute(reader, job, *step, false)) executor.warm_up(*step);
      executor.pass(event);
      return true;
    }
    compare::StepResult result = selected.value_or(compare::StepResult{.step = step->number});
    const auto executing = [&](const std::string& doubt) {
      send(Executing{result, selected && !is_reported, doubt, executor.replica().placement.take_moves(),
                     executor.meets_moves(*step)});
    };
    const auto page = [&](ByteView bytes) { send(Page{Bytes(bytes.begin(), bytes.end())}); };
    const auto executed = [&] {
      meter.executed();
      send(Executed());
    };
    const Executor::Announce announce{executing, executed, page};
    std::optional<StepOutput> output;
    if (run != nullptr) {
      runner.execute(*run, held, result, announce);
    } else {
      output = executor.execute(event, result, announce);
    }
    // With no drift to inherit, a difference on the CPU fallback is that engine's own.
    if (!result.on_cpu.empty() && result.is_mismatch() && !has_drift) {
      result.status = compare::Status::unchecked;
      result.reason = fmt::format("{}; and on cpu it differs from its golden", result.on_cpu);
    }
    has_drift |= result.status != compare::Status::matched || run != nullptr;
    const bool breaks_chain =
        job.plan.mode == compare::Mode::chained && result.status == compare::Status::unchecked;
    if (breaks_chain)
      last = {Cause::cannot_go_on,
              fmt::format("the chain broke at step {}: {}", step->number, result.reason)};
    StepDone done{
        .selected = selected.has_value(),
        .moved = executor.moved(),
        .pages = meter.take(executor.memory()),
        .output = std::move(output),
        .sensitivity = executor.dispatcher().take_sensitivity(),
        .on_host = result.native && (run != nullptr ? runner.ran_on_host() : job.natives.runs_on_host(*step)),
        .vouched = executor.take_vouched()};
    done.step = std::move(result);
    if (is_reported) {
      send(Executed());
    } else {
      send(std::move(done));
    }
    return !breaks_chain && (step->number < job.plan.last_step || !executor.memory().holes().empty());
  });
  return last;
}

}  // namespace

void run_job(const trace::Reader& reader, const Job& job, const Send& send) {
  std::unique_ptr<engine::Engine> engine;
  try {
    engine = engine::create(job.options.engine, settings_for(job));
    send(EngineStarted{engine->describe()});
  } catch (const std::exception& error) {
    send(Ended{Cause::no_engine, error.what()});
    return;
  }
  try {
    const Ended last = run_steps(reader, job, *engine, send);
    // A shim finds out as it goes what its library lacks.
    send(EngineStarted{engine->describe()});
    send(last);
  } catch (const engine::Fault& fault) {
    send(Ended{Cause::fault, fault.what()});
  } catch (const trace::Damaged& error) {
    send(Ended{Cause::damaged_trace, error.what()});
  } catch (const std::exception& error) {
    send(Ended{Cause::cannot_go_on, fmt::format("the engine failed: {}", error.what())});
  }
}

}  // namespace lockstep::replay
