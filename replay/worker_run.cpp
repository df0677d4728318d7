#include "replay/worker_run.h"

#include <algorithm>
#include <utility>

#include "engine/registry.h"
#include "replay/native/runner.h"
#include "trace/seek.h"
#include "trace/storage/compression.h"

namespace lockstep::replay {
namespace {

using Kind = Message::Kind;
using Send = std::function<void(const Message&)>;

engine::Settings settings_for(const Job& job, const Send& send) {
  engine::Settings settings{.library = job.options.library,
                            .relocate = job.options.relocate,
                            .time_limit = job.options.time_limit,
                            .allow_gfx_override = job.options.allow_gfx_override};
  if (job.natives.for_shim) settings.handed_over = job.natives.for_shim->path();
  for (const auto& [kernel, replacement] : job.natives.replacements) {
    if (replacement->handed_over && replacement->problem.empty()) settings.handed_over_kernels.insert(kernel);
  }
  settings.library_failed = [&send](const std::string& reason) {
    send({.kind = Kind::aborting, .text = reason});
  };
  settings.seed = job.seed;
  for (const Region& region : job.plan.regions) settings.ranges.push_back(region.range);
  return settings;
}

/// A chain starts from golden state where the trace has it, and else at the beginning.
bool must_execute(const Job& job, const trace::Step& step, bool selected) {
  if (job.plan.mode == compare::Mode::isolated) return selected;
  return step.number >= job.plan.first_step || job.reader.header().goldens != trace::Goldens::steps;
}

/// Holds each file against the device and the recorded parameters. Where a program loads a module again and
/// again, the first time will do.
void load_natives(const NativeFolder& folder, NativeKernels& natives, const Send& send) {
  std::map<std::string, std::vector<std::vector<trace::Parameter>>> layouts;
  for (const auto& [id, replacement] : folder.replacements) {
    const trace::Kernel& kernel = folder.recorded.at(id).kernel;
    if (std::ranges::count(layouts[kernel.name], kernel.parameters) != 0) continue;
    layouts[kernel.name].push_back(kernel.parameters);
    send({.kind = Kind::loading, .text = replacement->path.string()});
    Message loaded{.kind = Kind::loaded};
    try {
      natives.find(kernel);
    } catch (const Unsupported& refusal) {
      loaded.text = refusal.what();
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
  const auto executing = [&](const std::string&) {
    send({.kind = Kind::executing, .step = result, .selected = false});
  };
  try {
    runner.warm_up(run, steps, {executing, [&] { send({.kind = Kind::executed}); }});
  } catch (const Unsupported& error) {
    runner.skip(run, steps);
    result.reason = error.what();
    send(is_new ? Message{.kind = Kind::warm_up_failed, .step = result} : Message{.kind = Kind::executed});
  }
}

/// Counts what is read for each step. Whatever is decompressed once the engine has run it is for comparing.
class ReadMeter {
 public:
  void executed() { reads_.inputs += take_decompressed(); }

  compare::Reads take(uint64_t read_back) {
    reads_.goldens += take_decompressed();
    reads_.read_back = read_back - std::exchange(read_back_, read_back);
    return std::exchange(reads_, {});
  }

 private:
  uint64_t take_decompressed() {
    const uint64_t before = std::exchange(decompressed_, trace::pages_decompressed());
    return decompressed_ - before;
  }

  compare::Reads reads_;
  uint64_t decompressed_ = trace::pages_decompressed();
  uint64_t read_back_ = 0;
};

Message run_steps(const Job& job, engine::Engine& engine, const trace::Checkpoint& start,
                  uint64_t resume_after, const Send& send) {
  ReadMeter meter;
  const auto announce_module = [&](std::optional<trace::ModuleId> id) {
    send({.kind = id ? Kind::compiling : Kind::loaded, .module = id.value_or(0)});
  };
  Executor executor(engine, job.reader, job.options, job.plan, job.natives,
                    {job.barred_modules, announce_module});
  NativeRunner runner(executor, job.options);
  if (resume_after == 0) load_natives(job.natives, executor.natives(), send);
  executor.start_at(start);
  StepFilter filter(job.options.selection, job.reader.header().goldens, &job.plan.runs, start.census);
  Message last{.kind = Kind::finished};
  std::vector<trace::Step> held;  // Those of a run that has not ended yet.
  for_each_event_after(job.reader, start, [&](const trace::Event& event) {
    // The engine sees an event before the state does, and the plan validated it against another start.
    if (start.position != job.plan.start.position) executor.state().validate(event);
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
    const bool is_reported = step->number <= resume_after;
    if ((is_reported && job.plan.mode == compare::Mode::isolated) ||
        !must_execute(job, *step, selected.has_value())) {
      if (run != nullptr) {
        warm_up_run(job, *run, held, !is_reported, runner, send);
        return true;
      }
      if (!selected) executor.warm_up(*step);
      executor.pass(event);
      return true;
    }
    compare::StepResult result = selected.value_or(compare::StepResult{.step = step->number});
    const auto executing = [&](const std::string& doubt) {
      send({.kind = Kind::executing, .text = doubt, .step = result, .selected = selected && !is_reported});
    };
    const auto page = [&](ByteView bytes) {
      send({.kind = Kind::page, .page = Bytes(bytes.begin(), bytes.end())});
    };
    const auto executed = [&] {
      meter.executed();
      send({.kind = Kind::executed});
    };
    const Executor::Announce announce{executing, executed, page};
    std::optional<StepOutput> output;
    if (run != nullptr) {
      runner.execute(*run, held, result, announce);
    } else {
      output = executor.execute(event, result, announce);
    }
    const Message done{.kind = Kind::result,
                       .step = result,
                       .selected = selected.has_value(),
                       .moved = executor.moved(),
                       .pages = meter.take(executor.pages_read_back()),
                       .output = std::move(output)};
    send(is_reported ? Message{.kind = Kind::executed} : done);
    if (job.plan.mode == compare::Mode::chained && result.status == compare::Status::unchecked) {
      last = {.kind = Kind::stopped,
              .text = fmt::format("the chain broke at step {}: {}", step->number, result.reason)};
      return false;
    }
    return step->number < job.plan.last_step;
  });
  return last;
}

}  // namespace

void run_job(const Job& job, const trace::Checkpoint& start, uint64_t resume_after, const Send& send) {
  std::unique_ptr<engine::Engine> engine;
  try {
    engine = engine::create(job.options.engine, settings_for(job, send));
    send({.kind = Kind::started, .engine = engine->describe()});
  } catch (const std::exception& error) {
    send({.kind = Kind::unavailable, .text = error.what()});
    return;
  }
  try {
    const Message last = run_steps(job, *engine, start, resume_after, send);
    // A shim finds out as it goes what its library lacks.
    send({.kind = Kind::started, .engine = engine->describe()});
    send(last);
  } catch (const engine::Fault& fault) {
    send({.kind = Kind::fault, .text = fault.what()});
  } catch (const trace::Damaged& error) {
    send({.kind = Kind::error, .text = error.what()});
  } catch (const std::exception& error) {
    send({.kind = Kind::stopped, .text = fmt::format("the engine failed: {}", error.what())});
  }
}

}  // namespace lockstep::replay
