#include "replay/replay.h"

#include <algorithm>
#include <utility>

#include "base/os/worker.h"
#include "compare/suite_result.h"
#include "engine/inventory.h"
#include "replay/check/outputs.h"
#include "replay/check/step_log.h"
#include "replay/check/targets.h"
#include "replay/origin_note.h"
#include "replay/worker_run.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

using Kind = Message::Kind;
using namespace std::chrono_literals;

/// Lets an engine that stops kernels itself say where they were.
constexpr std::chrono::milliseconds grace = 2s;
/// Between steps an engine may compile a large module.
constexpr std::chrono::milliseconds least_limit_between_steps = 15min;

void count_fallback(std::vector<compare::Fallback>& fallbacks, const std::string& kernel,
                    const std::string& reason) {
  if (!reason.empty()) add_fallback(fallbacks, {kernel, reason, 1});
}

/// Runs workers until every selected step has a result, starting another after a fault or a hang.
class Supervisor {
 public:
  Supervisor(const Job& job, compare::Result& result, Repeats* repeats)
      : natives_(job.natives),
        job_{job.reader, job.options, job.plan, natives_, job.seed},
        result_(result),
        log_(result, job.options, job.plan.selected, repeats, &job.plan.runs) {}

  /// `no_engine` is why the engine is not there, if that is known already.
  void run(const std::string& no_engine) {
    if (!no_engine.empty()) take({.kind = Kind::unavailable, .text = no_engine});
    while (log_.count() < job_.plan.selected && stop_reason_.empty()) run_worker();
    if (log_.count() < job_.plan.selected) leave_rest_unchecked();
    log_.close();
    // A chain ends at the first, and the others would go unmentioned.
    for (const auto& [reason, file] : refusals_) {
      if (std::ranges::count(result_.unchecked, reason, &compare::StepResult::reason) == 0)
        result_.notes.push_back(file + " does not load");
    }
    if (!result_.on_cpu.empty() && !launched_on_engine_ && job_.options.require_engine)
      result_.shortfalls.push_back(fmt::format("no launch ran on the {} engine", job_.options.engine));
  }

 private:
  /// Were each new worker to start over, a trace whose steps keep faulting would take quadratic time.
  const trace::Checkpoint& starting_point() {
    const Plan& plan = job_.plan;
    if (!plan.seeks || plan.mode != compare::Mode::isolated || log_.count() == 0) return plan.start;
    const uint64_t reached = std::max(plan.start.position.last_step, restart_.position.last_step);
    trace::Checkpoint later = last_checkpoint(job_.reader, [&](const trace::Position& position) {
      return reached < position.last_step && position.last_step <= log_.last_step();
    });
    if (!later.is_start()) restart_ = std::move(later);
    return restart_.is_start() ? plan.start : restart_;
  }

  void run_worker() {
    executing_.reset();
    has_started_ = false;
    const trace::Checkpoint& start = starting_point();
    const uint64_t reported = job_.plan.mode == compare::Mode::chained ? last_executed_ : log_.last_step();
    Worker worker([&](const Worker::Send& send) {
      run_job(job_, start, reported, [&](const Message& message) { send(encode(message)); });
    });
    Bytes bytes;
    for (;;) {
      const std::chrono::milliseconds limit = job_.options.time_limit;
      switch (
          worker.receive(bytes, executing_ ? limit + grace : std::max(limit, least_limit_between_steps))) {
        case Worker::Outcome::message:
          if (!take(decode_message(bytes))) return;
          break;
        case Worker::Outcome::timed_out:
          return fault(executing_ ? fmt::format("it ran for over {:g} s", limit / 1.0s)
                                  : "it stopped answering");
        case Worker::Outcome::ended: return fault("the engine's process " + worker.stop());
      }
    }
  }

  /// Returns whether the worker has more to say.
  bool take(Message message) {
    switch (message.kind) {
      case Kind::started:
        has_started_ = true;
        result_.device = message.engine.device;
        result_.architecture = message.engine.architecture;
        result_.driver = message.engine.driver;
        result_.library = message.engine.library;
        result_.switches = message.engine.switches;
        result_.workarounds = message.engine.workarounds;
        return true;
      case Kind::loading: loading_ = message.text; return true;
      case Kind::compiling: compiling_ = message.module; return true;
      case Kind::aborting: fault(message.text, Culprit::library); return false;
      case Kind::loaded: {
        compiling_.reset();
        const std::string file = std::exchange(loading_, {});
        if (!message.text.empty() && refusals_.emplace(message.text, file).second && job_.options.refused)
          job_.options.refused(file, message.text);
        return true;
      }
      case Kind::executing: executing_ = std::move(message); return true;
      case Kind::executed: executing_.reset(); return true;
      case Kind::page: job_.options.sink->page(trace::hash_page(message.page), message.page); return true;
      case Kind::result:
        executing_.reset();
        if (message.output) job_.options.sink->step(message.step, std::move(*message.output));
        result_.moved = std::max(result_.moved, message.moved);
        result_.pages.read_back += message.pages.read_back;
        result_.pages.goldens += message.pages.goldens;
        result_.pages.inputs += message.pages.inputs;
        // After a gap that a recording filter left, the trace overwrites what earlier steps did.
        if (first_of(message.step.step) != std::exchange(last_executed_, message.step.step) + 1) log_.close();
        if (!message.selected && message.step.native) ++result_.skipped_native;
        count_fallback(result_.fallbacks, message.step.kernel, message.step.fallback);
        count_fallback(result_.on_cpu, message.step.kernel, message.step.on_cpu);
        launched_on_engine_ |= !message.step.kernel.empty() && message.step.on_cpu.empty();
        if (message.selected) log_.add(std::move(message.step));
        return true;
      case Kind::warm_up_failed:
        executing_.reset();
        note_skipped_run(message.step);
        return true;
      case Kind::fault: fault(message.text); return false;
      case Kind::stopped: stop_reason_ = message.text; return false;
      case Kind::unavailable:
        stop_reason_ = fmt::format("the {} engine is not available: {}", job_.options.engine, message.text);
        if (result_.device.empty()) result_.engine_problem = stop_reason_;
        return false;
      case Kind::error: throw Error(message.text);
      case Kind::finished: stop_reason_ = "the replay ended before it"; return false;
    }
    return false;
  }

  /// The first step of those that a result stands for.
  uint64_t first_of(uint64_t step) const {
    const NativeRun* run = job_.plan.runs.holding(step);
    return run != nullptr ? run->steps.first : step;
  }

  void note_skipped_run(const compare::StepResult& run) {
    if (!failed_engines_.insert(run.kernel).second) return;
    result_.shortfalls.push_back(fmt::format("the native engine {} failed in the skipped steps {}:{}: {}",
                                             run.kernel, first_of(run.step), run.step, run.reason));
  }

  enum class Culprit : uint8_t { step, library };

  void fault(const std::string& what, Culprit culprit = Culprit::step) {
    if (!has_started_) return void(take({.kind = Kind::unavailable, .text = what}));
    // The next worker refuses the module or the file, and goes on with the others.
    if (const auto module = std::exchange(compiling_, {});
        module && job_.barred_modules.emplace(*module, what).second)
      return;
    if (const std::string file = std::exchange(loading_, {}); !file.empty() && barred_.insert(file).second)
      return natives_.bar(file, does_not_load(file, what));
    if (!executing_) {
      stop_reason_ = "the engine failed between steps: " + what;
      return;
    }
    compare::StepResult& step = executing_->step;
    const std::string& doubt = executing_->text;
    const bool is_blamed = culprit == Culprit::step && doubt.empty();
    step.status = is_blamed ? compare::Status::faulted : compare::Status::unchecked;
    step.reason =
        is_blamed || culprit == Culprit::library ? what : fmt::format("it faulted ({}), but {}", what, doubt);
    if (job_.plan.mode == compare::Mode::chained) {
      stop_reason_ = fmt::format("the chain broke at step {}: {}", step.step, step.reason);
    }
    count_fallback(result_.fallbacks, step.kernel, step.fallback);
    if (job_.plan.runs.holding(step.step) != nullptr) {
      job_.fatal_runs.insert(step.step);
      if (!executing_->selected) note_skipped_run(step);
    }
    if (executing_->selected) log_.add(std::move(step));
  }

  void leave_rest_unchecked() {
    trace::State state;
    StepFilter filter(job_.options.selection, result_.goldens, &job_.plan.runs, job_.plan.start.census);
    for_each_event_from(job_.reader, job_.plan.start, [&](const trace::Event& event) {
      state.apply(event);
      const auto* step = std::get_if<trace::Step>(&event);
      std::optional<compare::StepResult> selected =
          step != nullptr ? filter.next(*step, state) : std::nullopt;
      if (selected && selected->step > log_.last_step()) {
        selected->reason = stop_reason_;
        log_.add(std::move(*selected));
      }
      return step == nullptr || step->number < job_.plan.last_step;
    });
  }

  NativeFolder natives_;
  Job job_;
  compare::Result& result_;
  StepLog log_;
  trace::Checkpoint restart_;
  bool has_started_ = false;  ///< The engine of the current worker.
  std::string loading_;
  std::optional<trace::ModuleId> compiling_;
  std::set<std::string> barred_;
  std::map<std::string, std::string> refusals_;  ///< Files, by the reason.
  std::optional<Message> executing_;
  uint64_t last_executed_ = 0;
  std::set<std::string> failed_engines_;
  bool launched_on_engine_ = false;
  std::string stop_reason_;
};

/// Each run has a process of its own, and another seed.
void run_repeatedly(Job job, const std::string& no_engine, compare::Result& result) {
  if (job.options.repeat == 1) return Supervisor(job, result, nullptr).run(no_engine);
  const compare::Result blank = result;
  Repeats repeats;
  for (; job.seed < job.options.repeat && result.engine_problem.empty(); ++job.seed) {
    result = blank;
    repeats.next_run();
    Supervisor(job, result, &repeats).run(no_engine);
  }
  result.runs = job.seed;
  result.flaky = repeats.flaky();
}

void note_poison(const trace::Reader& reader, const Options& options, compare::Result& result) {
  result.poisoned = options.poison && reader.header().knows_writes;
  if (!options.poison || result.poisoned) return;
  result.shortfalls.emplace_back(
      "no poison was used: the trace does not say which bytes are written; record with --verify, `steps` "
      "goldens and no filter");
}

void note_recording(const trace::Reader& reader, const Plan& plan, compare::Result& result) {
  const trace::Header& header = reader.header();
  if (!reader.ending().complete)
    result.shortfalls.push_back("the trace is incomplete: " + reader.ending().reason);
  result.shortfalls.insert(result.shortfalls.end(), plan.shortfalls.begin(), plan.shortfalls.end());
  if (header.goldens == trace::Goldens::readbacks) {
    result.notes.emplace_back("only readbacks were compared; the other steps were just executed");
  }
  if (header.sweep == trace::Sweep::reachable)
    result.notes.emplace_back(
        "recorded with --sweep reachable: the goldens lack stray writes that undid each other");
  if (header.frames != Range())
    result.notes.push_back("only frames " + to_string(header.frames) + " were recorded");
  if (!header.kernel.empty())
    result.notes.push_back("only launches of '" + header.kernel + "' were recorded");
  if (!header.outline.empty()) result.notes.emplace_back("the trace is an extract of a longer one");
  if (const auto note = origin_note(reader.device())) result.notes.push_back(*note);
}

void note_natives(const Options& options, const NativeFolder& natives, compare::Result& result) {
  if (result.native_launches() + result.skipped_native == 0) {
    if (options.require_native) {
      result.shortfalls.emplace_back(compare::no_native_launch);
    } else if (!options.native.empty()) {
      result.notes.emplace_back(compare::no_native_launch);
    }
  } else if (natives.by_name_alone) {
    result.notes.emplace_back("native kernels were chosen by name alone");
  }
  if (options.require_native && !result.fallbacks.empty())
    result.shortfalls.emplace_back("a launch fell back from its native kernel");
  if (!natives.path.empty() && natives.path != options.native)
    result.notes.push_back("native kernels are from " + natives.path.string());
  for (const std::filesystem::path& file : natives.unused)
    result.notes.push_back("not used: " + file.string());
}

void require_usable(const Options& options) {
  const std::string overridden = engine::gfx_override_problem(options.engine);
  if (!overridden.empty() && !options.allow_gfx_override) throw Error(overridden);
  if (options.engine == "cpu" && !options.library.empty()) fail("the cpu engine takes no --library");
  if (options.engine == "shim" && options.library.empty())
    fail("the shim engine needs --library, as in --library zluda/libcuda.so");
}

}  // namespace

compare::Result replay(const trace::Reader& reader, const Options& options) {
  require_usable(options);
  Plan plan = make_plan(reader, options);
  // A step that matches reads no golden page, yet a damaged file must not pass as a whole.
  if (plan.skipped == 0 && reader.damage().empty()) reader.verify_checksums();
  NativeFolder natives;
  std::string no_engine;
  try {
    natives = read_native_folder(reader, options, plan);
  } catch (const Unavailable& error) {
    no_engine = error.what();
  }
  // What such a kernel prepares in skipped launches is in no checkpoint.
  if (plan.seeks && natives.may_prepare()) {
    plan.seeks = false;
    if (!plan.start.is_start()) plan = make_plan(reader, options, false);
  }
  compare::Result result{.trace = reader.file().path().string(),
                         .goldens = reader.header().goldens,
                         .recorded_on = reader.device(),
                         .engine = options.engine,
                         .mode = plan.mode,
                         .skipped = plan.skipped};
  run_repeatedly({reader, options, plan, natives}, no_engine, result);
  note_poison(reader, options, result);
  note_recording(reader, plan, result);
  note_natives(options, natives, result);
  if (!reader.header().outline.empty() && result.native_launches() != 0)
    result.notes.emplace_back("native kernels lack what they may keep from launches before the extract");
  plan.runs.note(options, result);
  if (options.outputs_only) note_outputs(reader, options, result);
  note_policy(options.policy, rules_used(options.policy, reader, plan.start), false, result);
  return result;
}

std::vector<std::string> replaced_kernels(const trace::Reader& reader, const Options& options) {
  require_usable(options);
  const Plan plan = make_plan(reader, options);
  const NativeFolder natives = read_native_folder(reader, options, plan);
  std::vector<std::string> names;
  for (const auto& [id, replacement] : natives.replacements) {
    const std::string name = replacement->path.stem().string();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  names.insert(names.end(), plan.runs.engines().begin(), plan.runs.engines().end());
  return names;
}

}  // namespace lockstep::replay
