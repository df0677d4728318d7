#include "tools/verify/verify.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/output/output_file.h"
#include "replay/memory/poison.h"
#include "replay/output_sink.h"
#include "replay/plan.h"
#include "tools/verify/ptx_trial.h"
#include "trace/copy.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

using compare::Mode;
using compare::StepResult;
using compare::Verdict;
using Steps = std::map<uint64_t, StepResult>;
using namespace std::chrono_literals;

/// A step that differs in the same way in all these runs does not vary: the trace lacks something.
constexpr std::array<uint32_t, 2> rounds_of_runs{3, 16};

class Verifier {
 public:
  Verifier(const std::filesystem::path& path, const replay::Options& reference,
           const replay::Observer& observer)
      : reader_(path),
        reference_(reference),
        observer_(observer),
        has_pages_(reader_.header().goldens == trace::Goldens::steps),
        file_(path, OutputKind::update()) {}

  Verification run() {
    // If each step of a chain matches, each also started from golden state: that vouches for both modes.
    Steps failed;
    Verification outcome{.result = run_noting(options(Mode::chained), failed)};
    outcome.verdict = outcome.result.verdict();
    if (!outcome.result.engine_problem.empty()) return outcome;

    trace::Header header = reader_.header();
    // A step that a filter left out may have written zeros, which no golden shows.
    const bool has_gap = take_census(reader_).steps.last != reader_.totals().steps;
    header.knows_writes = has_pages_ && !has_gap && outcome.verdict != Verdict::incomplete;
    trace::Writer writer(file_.draft(), header);
    if (header.knows_writes) learn_writes(writer);
    if (outcome.verdict == Verdict::mismatch || !over_poison_.empty()) find_variation(outcome);
    try_ptx(failed);
    if (varying_.empty() && !header.knows_writes && trials_.empty()) return outcome;

    for (const auto& [number, step] : varying_) {
      over_poison_.erase(number);
      outcome.varying.push_back(step);
    }
    for (const auto& [number, step] : over_poison_) outcome.need_zeros.push_back(step);
    write_marked(writer, header.knows_writes);
    file_.publish();
    if (outcome.verdict != Verdict::pass && !varying_.empty()) show_with_marks(outcome);
    return outcome;
  }

 private:
  replay::Options options(Mode mode) const {
    replay::Options chosen = reference_;
    chosen.mode = mode;
    return chosen;
  }

  /// A kernel that waits for a zero spins over poison, and the wrong PTX may spin anywhere.
  replay::Options impatient_options() const {
    replay::Options chosen = options(Mode::isolated);
    chosen.time_limit =
        std::min(chosen.time_limit, std::chrono::ceil<std::chrono::milliseconds>(3s + 10s * slowest_));
    return chosen;
  }

  /// Puts the steps that did not match in `failed`, where the last run's word counts.
  replay::Result run_noting(const replay::Options& chosen, Steps& failed,
                            const replay::OutputSink* sink = nullptr) {
    const auto progress = [&](const StepResult& step, uint64_t done, uint64_t total) {
      slowest_ = std::max(slowest_, step.seconds.value_or(0));
      if (!step.passed()) failed[step.step] = step;
      if (observer_.progress) observer_.progress(step, done, total);
    };
    return replay::replay(reader_, chosen, {.progress = progress, .sink = sink});
  }

  void learn_writes(trace::Writer& writer) {
    const replay::OutputSink sink{
        .kind = replay::OutputSink::Kind::masks,
        .page = [&](const Hash& hash, ByteView page) { writer.put_page(hash, page); },
        .step = [&](const StepResult& step,
                    replay::StepOutput output) { masks_[step.step] = std::move(output.pages); }};
    run_noting(impatient_options(), over_poison_, &sink);
  }

  void try_ptx(const Steps& failed) {
    std::set<uint64_t> unsteady;
    for (const Steps* steps : {&failed, &std::as_const(varying_)}) {
      for (const auto& [number, step] : *steps) unsteady.insert(number);
    }
    trials_ = try_nearest_ptx(reader_, impatient_options(), unsteady, observer_);
  }

  void find_variation(Verification& outcome) {
    Steps failed;
    replay::Options chosen = options(has_pages_ ? Mode::isolated : Mode::chained);
    for (const uint32_t runs : rounds_of_runs) {
      chosen.repeat = runs;
      const replay::Result result = run_noting(chosen, failed);
      // In a chain, what follows the first difference may only inherit it.
      if (!has_pages_ && !failed.empty()) failed.erase(std::next(failed.begin()), failed.end());
      for (const replay::Flaky& flaky : result.flaky) {
        const auto found = failed.find(flaky.step);
        if (found != failed.end() && found->second.status == compare::Status::differed)
          varying_.insert(*found);
      }
      if (has_pages_) mark_like_launches(failed);
      std::erase_if(failed, [&](const auto& entry) { return varying_.contains(entry.first); });
      if (failed.empty()) break;
      chosen.selection.steps = {has_pages_ ? failed.begin()->first : 1, failed.rbegin()->first};
    }
    // A chain that failed once, with nothing to show for it since, varies as well.
    if (!outcome.result.mismatches.empty()) {
      const StepResult& first = outcome.result.mismatches.front();
      if (!failed.contains(first.step))
        (first.status == compare::Status::differed ? varying_ : failed).emplace(first.step, first);
    }
    const bool any_mismatch =
        std::ranges::any_of(failed, [](const auto& entry) { return entry.second.is_mismatch(); });
    const bool all_verified =
        failed.empty() && outcome.result.shortfalls.empty() && (has_pages_ || varying_.empty());
    outcome.verdict = any_mismatch ? Verdict::mismatch : all_verified ? Verdict::pass : Verdict::incomplete;
  }

  /// Of a racing kernel's many launches, some agree in every run by luck, and would be blamed in a later
  /// replay. So a launch varies if another of the same kernel, grid and block does, and by as much as the
  /// worst.
  void mark_like_launches(const Steps& failed) {
    using Shape = std::array<uint32_t, 7>;
    struct Launches {
      std::vector<StepResult> unmarked;
      const StepResult* worst = nullptr;
    };
    const auto size_of = [](const StepResult& step) {
      const compare::WorstError worst = step.worst();
      return std::pair(worst.max_abs, worst.differing_bytes);
    };
    std::map<Shape, Launches> groups;
    trace::State state;
    replay::StepFilter names({}, reader_.header().goldens);
    reader_.for_each_event([&](const trace::Event& event) {
      const auto* step = std::get_if<trace::Step>(&event);
      const auto* launch = step == nullptr ? nullptr : std::get_if<trace::Launch>(&step->operation);
      if (launch != nullptr) {
        const trace::Dim3 &grid = launch->grid, &block = launch->block;
        Launches& group = groups[{launch->kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z}];
        const std::optional<StepResult> named = names.next(*step, state);
        const auto found = varying_.find(step->number);
        if (found == varying_.end()) {
          if (named) group.unmarked.push_back(*named);
        } else if (group.worst == nullptr || size_of(found->second) > size_of(*group.worst)) {
          group.worst = &found->second;
        }
      }
      state.apply(event);
      return true;
    });
    for (auto& [shape, group] : groups) {
      if (group.worst == nullptr) continue;
      for (StepResult& step : group.unmarked) {
        const auto own = failed.find(step.step);
        if (own != failed.end() && own->second.status != compare::Status::differed) continue;
        step.status = group.worst->status;
        step.differences = group.worst->differences;
        varying_.emplace(step.step, std::move(step));
      }
    }
  }

  void mark(trace::Step& step) const {
    step.needs_zeros = over_poison_.contains(step.number);
    const auto found = varying_.find(step.number);
    if (found == varying_.end()) return;
    const compare::WorstError worst = found->second.worst();
    step.varies = {worst.differing_bytes, worst.measured ? std::optional(worst.max_abs) : std::nullopt};
  }

  void mark(trace::Kernel& kernel) const {
    const auto found = trials_.find({kernel.module, kernel.name});
    if (found != trials_.end()) kernel.ptx_trial = found->second;
  }

  void write_marked(trace::Writer& writer, bool with_masks) {
    writer.set_device(reader_.device());
    trace::copy_calls(reader_, writer);
    replay::Poison poison(reader_, with_masks ? replay::Poison::Use::learn : replay::Poison::Use::none);
    reader_.for_each_event([&](trace::Event event) {
      auto* step = std::get_if<trace::Step>(&event);
      if (step != nullptr) mark(*step);
      if (auto* kernel = std::get_if<trace::Kernel>(&event)) mark(*kernel);
      const auto learnt = step == nullptr ? masks_.end() : masks_.find(step->number);
      replay::Poison::Masks assumed;
      poison.follow(event);
      if (learnt == masks_.end()) {
        assumed = poison.note(event);
      } else {
        step->unwritten = std::move(learnt->second);
        poison.set(step->unwritten);
      }
      trace::copy_event(reader_, event, writer);
      for (const trace::PageChange& mask : assumed) {
        if (!writer.has_page(mask.hash)) writer.put_page(mask.hash, poison.mask(mask.hash));
      }
      if (!assumed.empty()) writer.append(trace::Contents{.unwritten = std::move(assumed)});
      return true;
    });
    writer.finish(reader_.ending());
  }

  /// So that the first finding is not a step that varies.
  void show_with_marks(Verification& outcome) const {
    replay::Result marked = replay::replay(trace::Reader(reader_.file().path()),
                                           options(has_pages_ ? Mode::isolated : Mode::chained), observer_);
    if (marked.verdict() == outcome.verdict) outcome.result = std::move(marked);
  }

  const trace::Reader reader_;
  const replay::Options& reference_;
  const replay::Observer& observer_;
  const bool has_pages_;
  OutputFile file_;
  double slowest_ = 0;  ///< In seconds.
  std::map<uint64_t, replay::Poison::Masks> masks_;
  Steps over_poison_;  ///< The steps that did not give their goldens over poison.
  Steps varying_;
  PtxTrials trials_;
};

}  // namespace

Verification verify(const std::filesystem::path& trace, const replay::Options& reference,
                    const replay::Observer& observer) {
  return Verifier(trace, reference, observer).run();
}

}  // namespace lockstep::tools
