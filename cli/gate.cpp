// gate and merge.

#include "base/os/file_lock.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "report/page.h"
#include "report/redact.h"
#include "report/suite.h"
#include "tools/gate/state.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

struct GateArguments {
  std::string suite;
  std::vector<std::string> shards;
  std::optional<gate::Shard> shard;
  std::string baseline;
  bool update_baseline = false;
  OutputOptions outputs;
};

[[noreturn]] void refuse_redacted_shards() {
  fail("redacted shards cannot be held against a baseline; give --redact to `lockstep merge` instead");
}

/// All that follows from a gate's arguments but the runs themselves.
class Conclusion {
 public:
  explicit Conclusion(const GateArguments& arguments) : arguments_(arguments), outputs_(arguments.outputs) {
    remove_run_pages();
    if (arguments.baseline.empty()) return;
    if (arguments.shard && arguments.outputs.redact) refuse_redacted_shards();
    if (arguments.update_baseline) updated_.emplace(arguments.baseline, OutputKind::update());
    const bool is_new = arguments.update_baseline && !fs::exists(arguments.baseline);
    baseline_ = is_new ? "" : read_text_file(arguments.baseline, limits::generated_file_bytes);
    // So that a bad file is refused before the runs, not after them.
    static_cast<void>(gate::Baseline(*baseline_, arguments.baseline));
  }

  /// While the run has its evidence, and before it has been held against the baseline.
  void begin_run_page(size_t position, const gate::RunResult& run) const {
    if (arguments_.outputs.report.empty() || !run.error.empty()) return;
    report::Folder folder(fs::path(arguments_.outputs.report) / report::run_folder(position));
    if (!arguments_.outputs.redact) return report::begin_page(folder, report::report_of(run.result), {});
    replay::Result result = run.result;
    report::redact(result);
    report::begin_page(folder, report::report_of(result), {.redacted = true});
  }

  int finish(gate::Share share) const {
    if (baseline_) {
      share.baseline = baseline_;
      share.suite_in_baseline =
          fs::proximate(fs::absolute(share.result.suite),
                        fs::weakly_canonical(fs::absolute(arguments_.baseline)).parent_path())
              .generic_string();
    }
    const bool redacts = arguments_.outputs.redact;
    if (share.baseline && share.redacted) refuse_redacted_shards();
    std::string state;
    if (arguments_.shard) state = encode_share(redacts ? redacted(share) : share);

    if (updated_) {
      // Another gate may have updated it while this one ran.
      const FileLock lock(arguments_.baseline);
      share.baseline = read_text_file(arguments_.baseline, limits::generated_file_bytes);
      if (redacts) std::ranges::for_each(share.result.runs, report::round_figures);
      updated_->write(as_bytes(update_baseline(share, arguments_.baseline)));
    } else {
      judge(share, arguments_.baseline);
    }
    for (const gate::RunResult& run : share.result.runs) {
      if (!run.error.empty()) say(run.name + ": " + run.error.substr(0, run.error.find('\n')));
    }
    const int code = share.result.has_error() ? exit_bad_input : exit_code(share.result.verdict());
    if (redacts && !share.redacted) share = redacted(std::move(share));
    const gate::SuiteResult& result = share.result;
    const report::Context context{.redacted = share.redacted, .page = outputs_.page()};
    outputs_.write(
        Outputs::Makers{.json = [&] { return report::to_json(result, context, state); },
                        .junit = [&] { return report::to_junit(result); },
                        .markdown = [&] { return report::to_markdown(result, context); },
                        .text = [&] { return report::to_text(result, style_for(stdout), context); },
                        .page =
                            [&](report::Folder& folder) {
                              finish_run_pages(result);
                              report::write_index(folder, result);
                            }});
    return code;
  }

 private:
  void finish_run_pages(const gate::SuiteResult& suite) const {
    for (size_t position = 0; position < suite.runs.size(); ++position) {
      if (!suite.runs[position].error.empty()) continue;
      auto folder =
          report::Folder::resume(fs::path(arguments_.outputs.report) / report::run_folder(position));
      report::finish_run_page(folder, suite.runs[position]);
    }
  }

  /// An earlier gate may have had more runs, or its pixels may be what is now to be redacted.
  void remove_run_pages() const {
    if (arguments_.outputs.report.empty()) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(arguments_.outputs.report)) {
      if (!entry.path().filename().string().starts_with("run-") || entry.is_symlink()) continue;
      for (const fs::path& file : report::report_files(entry.path())) report::remove_report_file(file);
    }
  }

  static gate::Share redacted(gate::Share share) {
    for (gate::RunResult& run : share.result.runs) report::redact(run);
    share.redacted = true;
    return share;
  }

  const GateArguments& arguments_;
  Outputs outputs_;
  std::optional<std::string> baseline_;
  mutable std::optional<OutputFile> updated_;
};

gate::Suite load_or_withdraw(const GateArguments& arguments) {
  try {
    return gate::load_suite(arguments.suite);
  } catch (const Error&) {
    withdraw_verdicts(arguments.outputs.command);
    throw;
  }
}

int run_gate(const GateArguments& arguments) {
  const gate::Suite suite = load_or_withdraw(arguments);
  for (const std::string& input : suite.inputs()) note_input(input);
  const Conclusion conclusion(arguments);
  std::optional<ProgressLine> line;
  const auto starting = [&](const gate::SuiteRun& run, replay::Observer& observer) {
    observer.progress = shown_on(line.emplace(run.name + ", step"));
  };
  const auto finished = [&](size_t position, const gate::RunResult& run) {
    line.reset();
    conclusion.begin_run_page(position, run);
  };
  return conclusion.finish(
      run_suite(suite, {arguments.shard.value_or(gate::Shard()), arguments.outputs.evidence_budget(),
                        arguments.shard || !arguments.baseline.empty(), starting, finished}));
}

int run_merge(const GateArguments& arguments) {
  const Conclusion conclusion(arguments);
  gate::Share whole = gate::merge(arguments.shards);
  for (size_t position = 0; position < whole.result.runs.size(); ++position)
    conclusion.begin_run_page(position, whole.result.runs[position]);
  return conclusion.finish(std::move(whole));
}

Option& add_baseline(Command& command, GateArguments& arguments, const char* help) {
  command.input("--baseline", arguments.baseline, "FILE", help);
  return command.flag("--update-baseline", arguments.update_baseline, "Accept this run's errors and times")
      .needs("--baseline");
}

}  // namespace

Command gate_command() {
  Command command{
      "gate", "Replay a suite of traces, engines and policies to one verdict",
      "lockstep gate suite.toml --baseline baseline.json --junit junit.xml --report lockstep-report"};
  GateArguments& arguments = command.runs(run_gate);
  command.input("SUITE", arguments.suite, "FILE", "The suite").required();
  command.value("--shard", "I/N", "Run share I of N, for `lockstep merge`",
                [&arguments](const std::string& text) { arguments.shard = gate::parse_shard(text); });
  add_baseline(command, arguments, "The accepted errors and times").excludes("--shard");
  add_outputs(command, arguments.outputs);
  return command;
}

Command merge_command() {
  Command command{"merge", "Join the JSON of a gate's shards into the result of one run",
                  "lockstep merge shard-*.json --junit junit.xml"};
  GateArguments& arguments = command.runs(run_merge);
  command.words("RESULT", arguments.shards, "FILE", "What each `lockstep gate --shard` wrote with --json")
      .required();
  add_baseline(command, arguments, "The accepted errors and times (default: those that the shards had)");
  add_outputs(command, arguments.outputs);
  return command;
}

}  // namespace lockstep::cli
