#include "tools/gate/gate.h"

#include <algorithm>

#include "base/error.h"
#include "base/joined.h"
#include "replay/origin_note.h"
#include "tools/gate/figures.h"
#include "tools/gate/fingerprint.h"
#include "tools/gate/known_failure.h"
#include "trace/check.h"

namespace lockstep::gate {
namespace {

std::vector<Piece> pieces_of(const Suite& suite, Shard shard) {
  std::vector<Workload> workloads(suite.runs.size());
  if (shard.count > 1) std::ranges::transform(suite.runs, workloads.begin(), workload_of);
  std::vector<Piece> pieces = schedule(workloads, shard.count);
  std::erase_if(pieces, [&](const Piece& piece) { return piece.shard != shard.index; });
  return pieces;
}

/// The outer ends stay as they were asked for, so that a range that reaches past the trace still cannot pass.
Range narrowed(const Range& asked, const Piece& piece) {
  if (piece.parts == 1) return asked;
  if (asked == Range()) return piece.steps;
  return {piece.part == 1 ? asked.first : piece.steps.first,
          piece.part == piece.parts ? asked.last : piece.steps.last};
}

RunResult run_piece(const SuiteRun& run, const Piece& piece, const Options& gate) {
  RunResult outcome{.name = run.name,
                    .known_failure = run.known_failure,
                    .part = piece.part,
                    .parts = piece.parts,
                    .result = {{}, {.trace = run.trace.string(), .engine = run.options.engine}}};
  replay::Options options = run.options;
  options.selection.steps = narrowed(options.selection.steps, piece);
  replay::Observer observer{.evidence_budget = gate.evidence_budget};
  if (gate.starting) gate.starting(run, observer);
  replay::Observer measuring = observer;
  measuring.progress = [&](const compare::StepResult& step, uint64_t done, uint64_t total) {
    if (done == 1) outcome.outputs.clear();  // Each repetition tells of a step again, with its worst so far.
    add_step(outcome.outputs, step);
    if (observer.progress) observer.progress(step, done, total);
  };
  try {
    if (!run.policy.empty()) options.policy = compare::load_policy(run.policy);
    const trace::Reader reader(run.trace);
    if (!reader.damage().empty()) throw Error(reader.damage());
    // A replay that skips steps reads only what it needs, and takes checkpoints at their word.
    if (piece.part == 1 && piece.parts > 1) {
      reader.verify_checksums();
      if (!reader.index().checkpoints.empty()) trace::check_events(reader);
    }
    outcome.result = replay::replay(reader, options, measuring);
    if (piece.part == 1 && gate.meets_baseline) outcome.trace = to_string(fingerprint_of(reader));
    if (!run.known_failure.empty() && needs_isolation(outcome.result)) {
      options.mode = compare::Mode::isolated;
      outcome.fails_alone = fails_alone(replay::replay(reader, options, {observer.progress}));
    }
    if (const auto note = replay::origin_note(reader.device()); note && !run.allow_other_goldens)
      outcome.shortfalls.push_back(*note + "; allow_other_goldens = true accepts them");
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  return outcome;
}

void drop_evidence(compare::Findings& result) {
  for (auto* steps : {&result.mismatches, &result.unchecked, &result.tolerated}) {
    for (compare::StepResult& step : *steps) {
      for (compare::Difference& difference : step.differences) {
        difference.evidence.reset();
        if (difference.metrics && difference.metrics->flip) difference.metrics->flip->map = {};
      }
    }
  }
}

Baseline::Names names_of(const SuiteResult& suite) {
  Baseline::Names names;
  for (const RunResult& run : suite.runs) names.insert(run.name);
  return names;
}

}  // namespace

Share run_suite(const Suite& suite, const Options& options) {
  Share share{.result = {.suite = suite.file.string(), .shard = options.shard},
              .total_runs = suite.runs.size()};
  // It only tells shards apart, and reads every native file and the end of every trace.
  if (options.shard.count > 1) share.inputs = fingerprint_of(suite);
  for (const Piece& piece : pieces_of(suite, options.shard)) {
    const SuiteRun& run = suite.runs[piece.run];
    RunResult& outcome = share.result.runs.emplace_back(run_piece(run, piece, options));
    if (options.finished) options.finished(share.positions.size(), outcome);
    drop_evidence(outcome.result);
    share.positions.push_back(piece.run);
    share.margins.push_back(run.margins);
  }
  if (share.result.runs.empty())
    share.result.notes.emplace_back("there are more shards than work, and this one got none");
  return share;
}

void judge(Share& share, const std::string& file) {
  const Baseline baseline(share.baseline.value_or(""), file);
  for (size_t nth = 0; nth < share.result.runs.size(); ++nth) {
    RunResult& run = share.result.runs[nth];
    if (!run.is_whole()) continue;
    if (share.baseline && run.outcome() != Outcome::incomplete) baseline.judge(run, share.margins.at(nth));
    limit_known_failure(run, baseline.mismatching(run));
  }
  if (share.result.shard.count != 1) return;
  const Baseline::Names left = baseline.runs_that_left(share.suite_in_baseline, names_of(share.result));
  if (left.empty()) return;
  share.result.shortfalls.push_back(fmt::format(
      "the baseline has runs that the suite lacks: {}; put them back, or accept that with --update-baseline",
      joined(left, ", ")));
}

std::string update_baseline(Share& share, const std::string& file) {
  Baseline baseline(share.baseline.value_or(""), file);
  SuiteResult& suite = share.result;
  uint64_t accepted = 0;
  for (RunResult& run : suite.runs) {
    const Outcome outcome = run.outcome();
    if (outcome == Outcome::incomplete || outcome == Outcome::failed) {
      limit_known_failure(run, baseline.mismatching(run));
      continue;
    }
    baseline.accept(run);
    ++accepted;
    if (outcome != Outcome::known_failure) continue;
    run.result.notes.emplace_back(compare::plain("the baseline now excuses the mismatches of {}",
                                                 joined(baseline.mismatching(run), ", ", title_of_kernel)));
  }
  suite.notes.push_back(
      fmt::format("{} now accepts the figures of {} of {} runs", file, accepted, suite.runs.size()));
  if (const Baseline::Names dropped = baseline.set_runs(share.suite_in_baseline, names_of(suite));
      !dropped.empty())
    suite.notes.push_back(fmt::format("{} has dropped what left the suite: {}", file, joined(dropped, ", ")));
  return baseline.text();
}

}  // namespace lockstep::gate
