#include "replay/check/experiment.h"

#include <algorithm>
#include <bit>

#include "engine/table.h"
#include "replay/check/rerun.h"

namespace lockstep::replay {
namespace {

using namespace std::chrono_literals;
using Outcome = Rerun::Outcome;
using Kind = Experiment::Finding::Kind;

/// A limit that suits a GPU may leave the cpu engine no time at all.
constexpr std::chrono::milliseconds least_time_limit = 2s;

}  // namespace

bool Experiment::Record::is_cheap() const {
  return seconds < 0.25;
}

bool Experiment::Record::takes_next() {
  ++launches;
  const bool is_power_of_four = std::has_single_bit(launches) && std::countr_zero(launches) % 2 == 0;
  return is_power_of_four || is_cheap();
}

Experiment::Experiment(const trace::Reader& reader, const Job& job, Records& records)
    : reader_(reader),
      job_(job),
      mismatched_(records),
      time_limit_(std::max(job.options.time_limit, least_time_limit)) {}

Experiment::~Experiment() = default;

void Experiment::restart() {
  moved_.reset();
  recorded_.reset();
  moves_.clear();
  // A chain runs its steps again without reporting them.
  if (job_.plan.mode == compare::Mode::isolated) ran_.clear();
}

void Experiment::note(const message::Executing& executing) {
  moves_.insert(executing.moves.begin(), executing.moves.end());
  meets_moves_ = executing.meets_moves || (meets_moves_ && job_.plan.mode == compare::Mode::chained);
}

void Experiment::note(const compare::StepResult& done) {
  engine_seconds_ += done.seconds.value_or(0);
  const bool differed = job_.plan.mode == compare::Mode::chained && !done.differences.empty();
  const Range steps = steps_of(done);
  if (ran_.empty() || ran_.back().differed != differed || ran_.back().steps.last + 1 != steps.first)
    ran_.push_back({steps, differed});
  ran_.back().steps.last = steps.last;
}

bool Experiment::has_golden_state() const {
  return reader_.header().goldens == trace::Goldens::steps;
}

Range Experiment::steps_of(const compare::StepResult& step) const {
  const NativeRun* run = job_.plan.runs.holding(step.step);
  return run != nullptr ? run->steps : Range{step.step, step.step};
}

const Experiment::Stretch* Experiment::stretch_of(uint64_t step) const {
  const auto found = std::ranges::lower_bound(ran_, step, {}, [](const Stretch& s) { return s.steps.last; });
  return found != ran_.end() && found->steps.contains(step) ? &*found : nullptr;
}

std::string Experiment::doubt_about(const compare::StepResult& step) {
  // Masks are learnt over poison, where a mismatch blames nobody.
  if (moves_.empty() || job_.plan.collects == OutputSink::Kind::masks) return {};
  if (!job_.options.ptx_on_trial.empty()) return {};  // Nor does it in a trial.
  // What follows a real mismatch in a chain may inherit it.
  const bool follows_blame = has_blamed_ && job_.plan.mode == compare::Mode::chained;
  if (follows_blame && !has_golden_state()) return {};
  const Finding finding = find(step);
  if (finding.kind == Kind::placement_matters) return finding.doubt;
  if (finding.kind == Kind::unknown && meets_moves_ && !follows_blame) return finding.doubt;
  has_blamed_ = true;
  return {};
}

Experiment::Finding Experiment::find(const compare::StepResult& step) {
  Record& record = mismatched_[step.kernel];
  const bool is_sampled = record.takes_next() && record.last.kind == Kind::placement_matters;
  const bool is_copy_alone = step.kernel.empty() && has_golden_state();
  if (!record.is_cheap() && !is_sampled && !is_copy_alone) return record.last;
  const double before = seconds_;
  try {
    record.last = try_until(step);
  } catch (const trace::Damaged&) {
    throw;
  } catch (const std::exception& error) {
    moved_.reset();
    recorded_.reset();
    record.last = unknown(error.what(), false);
    record.seconds = std::chrono::duration<double>(time_limit_).count();  // It would fail again.
  }
  record.seconds += seconds_ - before;
  return record.last;
}

Experiment::Finding Experiment::try_until(const compare::StepResult& step) {
  if (!moved_) moved_ = std::make_unique<Rerun>(reader_, job_.plan, job_.start(), moves_, time_limit_);
  // Without golden state every step before it has to run, and that is no slower where the engine is the cpu.
  const double budget = std::chrono::duration<double>(time_limit_).count() + 4 * engine_seconds_;
  const Range asked = steps_of(step);
  while (moved_->position() < asked.last) {
    if (!has_golden_state() && seconds_ > budget) return unknown("the steps before it take too long", true);
    const bool is_earlier = moved_->next().number < asked.first;
    const Finding finding = is_earlier && has_golden_state() ? try_earlier(step) : try_step(step);
    if (finding.kind != Kind::placement_is_harmless) return finding;
  }
  return {};
}

// An earlier step can pass relocation's harm on in two ways. In a chain it may have differed without failing.
// And in either mode it may have matched its golden by leaving an address as it was recorded.
Experiment::Finding Experiment::try_earlier(const compare::StepResult& mismatch) {
  const Stretch* ran = stretch_of(moved_->position());
  const std::string kernel = moved_->kernel_name();
  Record& record = earlier_[kernel];
  const bool bears_on_it = ran != nullptr && (ran->differed || moved_->writes_addresses());
  const bool is_needed = kernel.empty() || record.last.kind == Kind::placement_matters;
  if (!bears_on_it || !(record.takes_next() || is_needed)) {
    moved_->pass();
    return {};
  }
  const double before = seconds_;
  Finding finding;
  if (ran->differed) {
    finding = try_step(mismatch);
  } else {
    seconds_ += moved_->run().seconds;
  }
  record.seconds += seconds_ - before;
  if (moved_->left_recorded_addresses()) record.last.kind = Kind::placement_matters;
  return finding;
}

Experiment::Finding Experiment::try_step(const compare::StepResult& mismatch) {
  const uint64_t number = moved_->position();
  const Outcome moved = moved_->run();
  seconds_ += moved.seconds;
  if (moved.kind == Outcome::Kind::matched) return {};
  if (moved.kind == Outcome::Kind::unsupported) return unknown(moved.reason, false);

  if (!recorded_)
    recorded_ = std::make_unique<Rerun>(reader_, job_.plan, job_.start(), no_moves_, time_limit_);
  while (recorded_->next().number < number) {
    if (has_golden_state()) {
      recorded_->pass();
    } else {
      seconds_ += recorded_->run().seconds;
    }
  }
  const Outcome recorded = recorded_->run();
  seconds_ += recorded.seconds;

  if (moved.kind != recorded.kind || moved.digest != recorded.digest) {
    const std::string which = number == mismatch.step ? "the recorded step" : fmt::format("step {}", number);
    return {Kind::placement_matters,
            fmt::format("relocation alone changes what {} does on the cpu engine; {}", which, remedy())};
  }
  // A GPU checks no bounds, so there placement may decide what comes of an access at which the cpu engine
  // stops.
  const bool names_no_moved_address = moved.kind == Outcome::Kind::faulted && moved.reason == recorded.reason;
  const bool is_same_fault = number == mismatch.step && mismatch.status == compare::Status::faulted &&
                             (engine::traits(job_.options.engine).interprets || names_no_moved_address);
  if (moved.has_finished() || is_same_fault) return {};
  return unknown(recorded.reason, recorded.kind == Outcome::Kind::too_slow);
}

Experiment::Finding Experiment::unknown(const std::string& why, bool is_slow) const {
  return {Kind::unknown,
          fmt::format("relocation may be why, and the cpu engine cannot tell ({}); {}", why,
                      !is_slow             ? remedy()
                      : has_golden_state() ? "raise --time-limit"
                                           : "raise --time-limit, or record with --goldens steps")};
}

std::string Experiment::remedy() const {
  if (job_.options.relocate) return "replay without --relocate";
  return "replay on an engine that keeps the recorded addresses, or leave the step out";
}

}  // namespace lockstep::replay
