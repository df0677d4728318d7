#include "replay/supervisor.h"

#include <algorithm>
#include <utility>

#include "engine/table.h"
#include "replay/check/step_log.h"
#include "replay/worker.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

using namespace message;
using namespace std::chrono_literals;

/// Added to the time limit, so that an engine that stops kernels itself can say where they were.
constexpr std::chrono::milliseconds grace = 2s;
/// Between steps an engine may compile a large module.
constexpr std::chrono::milliseconds least_limit_between_steps = 15min;

void count_fallback(std::vector<Fallback>& fallbacks, const std::string& kernel, const std::string& reason) {
  if (!reason.empty()) add_fallback(fallbacks, {kernel, reason, 1});
}

class Supervisor {
 public:
  Supervisor(const trace::Reader& reader, Job job, const Supervision& supervision, Repeats* repeats,
             Result& result)
      : reader_(reader),
        job_(std::move(job)),
        observer_(supervision.observer),
        may_run_all_on_cpu_(supervision.may_run_all_on_cpu),
        ports_only_(engine::traits(job_.options.engine).ports_only),
        result_(result),
        log_(result, observer_, job_.plan.selected, repeats, &job_.plan.runs),
        experiment_(reader, job_, supervision.experiments) {}

  void run(const std::string& no_engine) {
    if (!no_engine.empty()) lack_engine(no_engine);
    while (log_.count() < job_.plan.selected && stop_reason_.empty()) run_worker();
    if (log_.count() < job_.plan.selected) leave_rest_unchecked();
    log_.close();
    // A chain ends at the first file that does not load, and the others would go unmentioned.
    for (const auto& [reason, file] : refusals_) {
      if (std::ranges::count(result_.unchecked, reason, &compare::StepResult::reason) == 0)
        result_.notes.push_back(compare::plain("{} does not load", file));
    }
    const bool ran_elsewhere = !result_.on_cpu.empty() || (ports_only_ && selected_on_host_);
    if (ran_elsewhere && !selected_on_engine_ && !may_run_all_on_cpu_)
      result_.shortfalls.push_back(
          compare::plain("no selected launch ran on the {} engine", job_.options.engine));
  }

  const std::set<uint32_t>& open_trials() const { return open_trials_; }

 private:
  /// If each new worker started over, a trace whose steps keep faulting would take quadratic time.
  void advance_restart() {
    if (!job_.plan.seeks || job_.plan.mode != compare::Mode::isolated || log_.count() == 0) return;
    const uint64_t reached = job_.start().position.last_step;
    trace::Checkpoint later = last_checkpoint(reader_, [&](const trace::Position& position) {
      return reached < position.last_step && position.last_step <= log_.last_step();
    });
    if (!later.is_start()) job_.restart = std::move(later);
  }

  void run_worker() {
    executing_.reset();
    has_started_ = false;
    advance_restart();
    experiment_.restart();
    job_.resume_after = job_.plan.mode == compare::Mode::chained ? last_executed_ : log_.last_step();
    Worker worker = start_worker(reader_, job_);
    const std::chrono::milliseconds limit = job_.options.time_limit;
    for (Message received; stop_reason_.empty();) {
      const Worker::Outcome outcome = receive_message(
          worker, received, executing_ ? limit + grace : std::max(limit, least_limit_between_steps));
      if (outcome == Worker::Outcome::ended) return take_end(worker);
      if (outcome == Worker::Outcome::timed_out)
        return fault(executing_ ? fmt::format("it ran for over {:g} s", limit / 1.0s)
                                : "it stopped answering");
      std::visit([&](auto& content) { take(content); }, received);
      if (std::holds_alternative<Ended>(received)) return;
    }
  }

  void take_end(Worker& worker) {
    const std::string what = "the engine's process " + worker.stop();
    if (const auto own_error = engine::traits(job_.options.engine).own_error; own_error != nullptr) {
      if (const std::string reason = own_error(worker.last_words()); !reason.empty())
        return fault(reason, Culprit::other);
    }
    if (!worker.was_killed()) return fault(what);
    fault(what + ", which came from outside, as for lack of memory or processor time; replay it again",
          Culprit::other);
  }

  void take(const EngineStarted& started) {
    has_started_ = true;
    result_.ran_on = started.engine;
  }

  void take(const LoadingNative& loading) { loading_ = loading.file; }
  void take(const Compiling& compiling) { compiling_ = compiling.module; }
  void take(const Executed& /*executed*/) { executing_.reset(); }
  void take(const Page& page) { observer_.sink->page(trace::hash_page(page.bytes), page.bytes); }

  void take(Executing& executing) {
    experiment_.note(executing);
    executing_ = std::move(executing);
  }

  void take(const Loaded& loaded) {
    if (compiling_) loaded_modules_.insert(*compiling_);
    compiling_.reset();
    const std::string file = std::exchange(loading_, {});
    if (!loaded.refusal.empty() && refusals_.emplace(loaded.refusal, file).second && observer_.refused)
      observer_.refused(file, loaded.refusal);
  }

  void take(StepDone& done) {
    executing_.reset();
    compare::StepResult& step = done.step;
    note_sensitivity(done.sensitivity, step);
    if (done.selected && step.is_mismatch()) {
      if (const std::string doubt = experiment_.doubt_about(step); !doubt.empty())
        end_with(compare::Status::unchecked, "it differs, but " + doubt, step);
    }
    experiment_.note(step);
    if (done.output) observer_.sink->step(step, std::move(*done.output));
    result_.moved = std::max(result_.moved, done.moved);
    result_.pages += done.pages;
    // After a gap that a recording filter left, the trace overwrites what earlier steps did.
    if (first_of(step.step) != std::exchange(last_executed_, step.step) + 1) log_.close();
    count_fallback(result_.fallbacks, step.kernel, step.fallback);
    count_fallback(result_.on_cpu, step.kernel, step.on_cpu);
    if (!done.selected) return;
    selected_on_host_ |= done.on_host;
    selected_on_engine_ |= !step.kernel.empty() && step.on_cpu.empty() && !done.on_host;
    // Such an engine is itself under test, and what it refuses has not been tested.
    if (!step.on_cpu.empty() && !ports_only_ && !may_run_all_on_cpu_ &&
        step.status != compare::Status::unchecked) {
      step.status = compare::Status::unchecked;
      step.reason =
          fmt::format("it ran on cpu, and not on the {} engine: {}", job_.options.engine, step.on_cpu);
    }
    log_.add(std::move(step), done.vouched);
  }

  void take(const UnjudgedReader& reader) {
    if (!std::exchange(has_unjudged_reader_, true))
      result_.shortfalls.emplace_back(compare::plain("{}", reader.reason));
  }

  void note_sensitivity(const Sensitivity& found, compare::StepResult& step) {
    for (const std::string& note : found.notes) {
      if (noted_.insert(note).second) result_.notes.emplace_back(compare::plain("{}", note));
    }
    if (step.passed() && !found.doubt.empty()) {
      step.status = compare::Status::unchecked;
      step.reason = found.doubt;
    }
    if (!step.is_mismatch()) return open_trials_.insert(found.trials.begin(), found.trials.end());
    if (step.reason.empty()) step.reason = found.cause;
  }

  void take(const WarmUpFailed& failed) {
    executing_.reset();
    note_skipped_run(failed.step);
  }

  void take(const Ended& ended) {
    switch (ended.cause) {
      case Ended::Cause::finished: stop_reason_ = "the replay ended before it"; break;
      case Ended::Cause::fault: fault(ended.reason); break;
      case Ended::Cause::own_error: fault(ended.reason, Culprit::other); break;
      case Ended::Cause::cannot_go_on: stop_reason_ = ended.reason; break;
      case Ended::Cause::no_engine: lack_engine(ended.reason); break;
      case Ended::Cause::damaged_trace: throw Error(ended.reason);
    }
  }

  void lack_engine(const std::string& why) {
    stop_reason_ = fmt::format("the {} engine is not available: {}", job_.options.engine, why);
    if (result_.ran_on.device.empty()) result_.engine_problem = stop_reason_;
  }

  /// The result of a native engine's run has the number of its last step; this gives the first.
  uint64_t first_of(uint64_t step) const {
    const NativeRun* run = job_.plan.runs.holding(step);
    return run != nullptr ? run->steps.first : step;
  }

  void note_skipped_run(const compare::StepResult& run) {
    if (!failed_engines_.insert(run.kernel).second) return;
    result_.shortfalls.push_back(compare::plain("the native engine {} failed in the skipped steps {}:{}: ",
                                                run.kernel, first_of(run.step), run.step) +
                                 run.reason);
  }

  enum class Culprit : uint8_t { step, other };

  /// Nothing that follows such a step in a chain can be checked.
  void end_with(compare::Status status, std::string reason, compare::StepResult& step) {
    step.status = status;
    step.reason = std::move(reason);
    if (job_.plan.mode == compare::Mode::chained)
      stop_reason_ = fmt::format("the chain broke at step {}: {}", step.step, step.reason);
  }

  /// The worker has ended early. Blames what it had announced last.
  void fault(const std::string& what, Culprit culprit = Culprit::step) {
    if (!has_started_) {
      const bool may_read_back =
          engine::traits(job_.options.engine).hands_over && job_.hashing_problem.empty();
      job_.hashing_problem = what;
      if (!may_read_back) lack_engine(what);
      return;
    }
    // The next worker refuses the module or the file, and goes on with the others. Not so in a chain that may
    // have run a kernel of that module: its drift could not be made again.
    const auto module = std::exchange(compiling_, {});
    const bool is_in_use =
        module && job_.plan.mode == compare::Mode::chained && loaded_modules_.contains(*module);
    if (module && !is_in_use && job_.barred_modules.emplace(*module, what).second) return;
    if (const std::string file = std::exchange(loading_, {}); !file.empty() && barred_.insert(file).second)
      return job_.natives.bar(file, does_not_load(file, what));
    if (!executing_) {
      stop_reason_ = "the engine failed between steps: " + what;
      return;
    }
    compare::StepResult& step = executing_->step;
    end_with(culprit == Culprit::step ? compare::Status::faulted : compare::Status::unchecked, what, step);
    if (culprit == Culprit::step) {
      std::string doubt = executing_->doubt;
      if (doubt.empty() && executing_->selected) doubt = experiment_.doubt_about(step);
      if (!doubt.empty())
        end_with(compare::Status::unchecked, fmt::format("it faulted ({}), but {}", what, doubt), step);
    }
    // One fault ends a kernel's trial, which spares a new worker for each of its launches.
    if (job_.options.ptx_on_trial.contains(step.kernel)) job_.plan.cpu_kernels.insert(step.kernel);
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
    for_each_event_from(reader_, job_.plan.start, [&](const trace::Event& event) {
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

  const trace::Reader& reader_;
  Job job_;
  const Observer& observer_;
  bool may_run_all_on_cpu_;
  bool ports_only_;
  Result& result_;
  StepLog log_;
  Experiment experiment_;
  bool has_started_ = false;  ///< Whether the current worker's engine has.
  std::string loading_;       ///< The native file that the worker is loading.
  std::set<trace::ModuleId> loaded_modules_;
  std::optional<trace::ModuleId> compiling_;
  std::set<std::string> barred_;                 ///< Native files whose loading has ended a worker.
  std::map<std::string, std::string> refusals_;  ///< Native files that do not load, by the reason.
  std::optional<Executing> executing_;
  uint64_t last_executed_ = 0;
  std::set<std::string> failed_engines_;
  bool selected_on_engine_ = false;
  bool selected_on_host_ = false;
  bool has_unjudged_reader_ = false;
  std::string stop_reason_;
  std::set<std::string> noted_;
  std::set<uint32_t> open_trials_;
};

}  // namespace

std::set<uint32_t> supervise(const trace::Reader& reader, Job job, const Supervision& supervision,
                             Repeats* repeats, Result& result) {
  Supervisor supervisor(reader, std::move(job), supervision, repeats, result);
  supervisor.run(supervision.no_engine);
  return supervisor.open_trials();
}

}  // namespace lockstep::replay
