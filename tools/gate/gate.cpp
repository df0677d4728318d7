#include "tools/gate/gate.h"

#include <algorithm>

#include "base/error.h"
#include "base/text_file.h"
#include "engine/table.h"
#include "replay/origin_note.h"
#include "trace/check.h"

namespace lockstep::gate {
namespace {

namespace fs = std::filesystem;

/// Those in the folder of a metric's file, which can import any of them.
std::set<fs::path> python_files(const fs::path& metric) {
  std::error_code error;
  std::set<fs::path> files;
  for (fs::directory_iterator entry(absolute(metric).parent_path(), error); entry != end(entry);
       entry.increment(error)) {
    if (entry->path().extension() == ".py") files.insert(entry->path());
  }
  return files;
}

/// Of names and contents, never of paths, which differ from machine to machine.
class Fingerprint {
 public:
  void add(ByteView bytes) { hashes_ += to_string(hash128(bytes)); }

  void add_file(const fs::path& path) { add_end(path, UINT64_MAX); }

  /// The end of a trace is its index, which names every page.
  void add_trace(const fs::path& path) { add_end(path, chunk_bytes); }

  /// With the files of its metrics, and the helper modules beside them.
  void add_policy(const fs::path& path) {
    add_file(path);
    std::set<fs::path> files;
    try {
      const compare::Policy policy = compare::parse_policy(read_text_file(path), path.string());
      for (const compare::Rule& rule : policy.rules) {
        for (const compare::PythonLimit& limit : rule.python_limits) files.merge(python_files(limit.file));
      }
    } catch (const Error&) {
      return;  // Its run says what is wrong with it.
    }
    add_named(files, absolute(path).parent_path());
  }

  void add_folder(const fs::path& folder) {
    std::error_code error;
    std::set<fs::path> files;
    for (fs::recursive_directory_iterator entry(folder, error); entry != end(entry); entry.increment(error)) {
      if (entry->is_regular_file(error) && entry->path().extension() != ".pyc") files.insert(entry->path());
    }
    add_named(files, folder);
  }

  Hash hash() const { return hash128(as_bytes(hashes_)); }

 private:
  static constexpr uint64_t chunk_bytes = 16 << 20;

  void add_end(const fs::path& path, uint64_t most_bytes) {
    try {
      const File file = File::open(path);
      for (uint64_t at = file.size() - std::min(file.size(), most_bytes); at < file.size();
           at += chunk_bytes) {
        Bytes chunk(std::min(file.size() - at, chunk_bytes));
        file.read_at(at, chunk);
        add(chunk);
      }
    } catch (const Error&) {
      add({});
    }
  }

  void add_named(const std::set<fs::path>& files, const fs::path& folder) {
    for (const fs::path& file : files) {
      add(as_bytes(file.lexically_relative(folder).string()));
      add_file(file);
    }
  }

  std::string hashes_;
};

Hash fingerprint_of(const Suite& suite) {
  Fingerprint all;
  all.add(as_bytes(suite.text));
  std::set<fs::path> seen{fs::path()};
  for (const SuiteRun& run : suite.runs) {
    if (seen.insert(run.trace).second) all.add_trace(run.trace);
    if (seen.insert(run.policy).second) all.add_policy(run.policy);
    // A shim is what is under test, and its version need not change when it does.
    const fs::path shim = engine::traits(run.options.engine).hands_over ? run.options.library : "";
    if (seen.insert(shim).second) all.add_file(shim);
    if (seen.insert(run.options.native).second) all.add_folder(run.options.native);
  }
  return all.hash();
}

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
  try {
    if (!run.policy.empty()) options.policy = compare::load_policy(run.policy);
    const trace::Reader reader(run.trace);
    if (!reader.damage().empty()) throw Error(reader.damage());
    // A replay that skips steps reads only what it needs, and takes checkpoints at their word.
    if (piece.part == 1 && piece.parts > 1) {
      reader.verify_checksums();
      if (!reader.index().checkpoints.empty()) trace::check_events(reader);
    }
    outcome.result = replay::replay(reader, options, observer);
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

std::string apply_baseline(Share& share, const std::string& file, bool update) {
  if (!share.baseline) return {};
  Baseline baseline(*share.baseline, file);
  uint64_t accepted = 0;
  for (size_t nth = 0; nth < share.result.runs.size(); ++nth) {
    RunResult& run = share.result.runs[nth];
    if (!run.is_whole() || run.outcome() == Outcome::incomplete) continue;
    if (update && run.outcome() != Outcome::failed) {
      baseline.accept(run);
      ++accepted;
    } else if (!update) {
      baseline.judge(run, share.margins.at(nth));
    }
  }
  if (!update) return {};
  share.result.notes.push_back(
      fmt::format("{} now accepts the figures of {} of {} runs", file, accepted, share.result.runs.size()));
  return baseline.text();
}

}  // namespace lockstep::gate
