#include "capture/recorder/record.h"

#include <algorithm>
#include <utility>

#include "base/os/child_process.h"
#include "base/os/this_process.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/portability.h"
#include "tools/verify/verify.h"
#include "trace/output_kind.h"
#include "trace/summary.h"

namespace lockstep::cli {
namespace {

struct RecordArguments {
  capture::Options options;
  std::optional<bool> verify;
};

using report::counted;

/// `opening` tells one process's trace from another's.
void say_portability(const std::filesystem::path& path, bool was_verified, std::string opening) try {
  const trace::Summary summary = trace::summarise(trace::Reader(path));
  if (!summary.problem.empty()) fail("{}", summary.problem);
  for (const std::string& line : report::describe_portability(summary, was_verified))
    say(std::exchange(opening, {}) + line);
} catch (const Error& error) {
  say(fmt::format("which launches can leave NVIDIA is not known: {}", error.what()));
}

void say_steps(const std::vector<compare::StepResult>& steps, const char* what) {
  constexpr size_t most_named = 5;
  if (steps.empty()) return;
  say(fmt::format("{} marked: {}", counted(steps.size(), "step"), what));
  for (size_t nth = 0; nth < std::min(steps.size(), most_named); ++nth) {
    const std::string worst = report::describe_worst(steps[nth].worst());
    say(fmt::format("  {}: {}", report::describe_step(steps[nth]),
                    worst.empty() ? steps[nth].reason : worst));
  }
}

int verify(const capture::Options& options, const std::filesystem::path& path) {
  const std::string library =
      options.driver == "cpu" ? capture::cpu_driver_library().string() : options.driver;
  tools::Verification outcome;
  try {
    ProgressLine line("step");
    const bool is_shim = !library.empty() && trace::Reader(path).device().origin == trace::Origin::other;
    replay::Options reference{.engine = is_shim ? "shim" : "cuda", .library = library, .poison = false};
    reference.time_limit = std::max(reference.time_limit, options.time_limit);
    outcome = tools::verify(path, reference, {shown_on(line)});
  } catch (const std::exception& error) {
    say(fmt::format("the trace could not be verified, and stays as it was recorded: {}", error.what()));
    return exit_incomplete;
  }
  if (outcome.verdict == compare::Verdict::pass) {
    const uint64_t steady = outcome.result.steps.total() - outcome.varying.size();
    say(fmt::format("the trace reproduces: {} matched bit for bit", counted(steady, "step")));
  } else {
    print(stderr, report::to_text(report::report_of(outcome.result), style_for(stderr)));
    say(outcome.verdict == compare::Verdict::mismatch ? "the trace does not reproduce"
                                                      : "the trace could not be verified");
  }
  say_steps(outcome.varying, "results vary from run to run here, and pass only under a tolerance");
  say_steps(outcome.need_zeros, "results depend on memory that nothing has written");
  return exit_code(outcome.verdict);
}

/// Whether all that the process did is there to be replayed, and it did not fail.
bool is_whole(const capture::Trace& trace) {
  return trace.ending.complete && trace.ending.exit_code == 0 && trace.totals.steps != 0 &&
         trace.totals.unmodelled.empty();
}

void describe(const capture::Trace& trace, const capture::Outcome& outcome) {
  if (outcome.traces.size() > 1)
    say(fmt::format("process {}: {}", trace.process, trace.command.empty() ? "?" : trace.command[0]));
  std::error_code unknown;
  const uint64_t size = std::filesystem::file_size(trace.path, unknown);
  say(fmt::format("recorded {} ({}){} to {}, {}", counted(trace.totals.steps, "step"),
                  counted(trace.totals.launches, "launch"),
                  trace.device.name.empty() ? "" : " on " + trace.device.name, trace.path.string(),
                  unknown ? "which has since been removed" : report::human_bytes(size)));
  const trace::Ending& ending = trace.ending;
  if (!ending.complete) say("the trace is incomplete: " + ending.reason);
  if (ending.complete && ending.exit_code != 0 && ending.exit_code != outcome.exit_code)
    say(fmt::format("the process exited with {}", ending.exit_code));
  for (const std::string& call : ending.calls_in_flight) say("in flight: " + call);
  if (trace.totals.steps == 0) {
    say("the trace holds no step, so there is nothing to replay");
  } else if (!trace.totals.unmodelled.empty()) {
    say("some calls are not modelled, so the trace cannot pass as a whole");
  }
}

void publish(capture::Trace& trace) {
  if (trace.path == trace.name) return;
  try {
    OutputFile(trace.name, trace::output_kind(trace::Maker::record)).take(trace.path);
  } catch (const Error& error) {
    fail("{}. The new trace is {}", error.what(), trace.path.string());
  }
  trace.path = trace.name;
}

/// The program, and any file that an argument names, whole or after `=`.
void note_files_of(const capture::Options& options) {
  std::vector<std::filesystem::path> names{options.driver == "cpu" ? "" : options.driver};
  for (const std::string& word : options.command)
    names.insert(names.end(), {word, word.substr(word.find('=') + 1)});
  for (const std::string& folder : split(environment_variable("PATH"), path_list_separator))
    names.push_back(std::filesystem::path(folder) / options.command.at(0));
  for (const std::filesystem::path& name : names) {
    std::error_code no_path;
    if (is_regular_file(name, no_path) && !is_empty(name, no_path)) note_input(name);
  }
}

// Standard output belongs to the program, so all of this goes to standard error.
int record(const RecordArguments& arguments) {
  capture::Options options = arguments.options;
  options.warn = say;
  note_files_of(options);
  static_cast<void>(
      OutputFile(options.output, trace::output_kind(trace::Maker::record)));  // It refuses early.
  capture::Outcome outcome = capture::record(options);
  const auto has_launches = [](const capture::Trace& trace) { return trace.totals.launches != 0; };
  if (!options.kernels.skipped.empty() && !outcome.traces.empty() &&
      std::ranges::none_of(outcome.traces, has_launches))
    outcome.losses.emplace_back("with kernels skipped, no launch was recorded");
  for (const std::string& loss : outcome.losses) say(loss);
  if (outcome.traces.empty() && outcome.losses.empty())
    say("no trace was written: the program made no CUDA call");

  const bool is_sound =
      outcome.losses.empty() && !outcome.traces.empty() && std::ranges::all_of(outcome.traces, is_whole);
  int code = is_sound ? exit_pass : exit_incomplete;
  // Only a run that exits 0 replaces a file.
  const auto succeeds = [&] { return code == exit_pass && outcome.exit_code == 0; };
  // What ended a recording early, such as a hang or Ctrl-C, is not met again unasked.
  const auto verifies = [&](const capture::Trace& trace) {
    return arguments.verify.value_or(options.goldens == trace::Goldens::steps && trace.ending.complete);
  };
  for (capture::Trace& trace : outcome.traces) {
    if (succeeds() && !verifies(trace)) publish(trace);
    describe(trace, outcome);
    if (!verifies(trace) || trace.totals.steps == 0) continue;
    const int verified = verify(options, trace.path);
    if (verified != exit_pass && code != exit_mismatch) code = verified;
  }
  for (capture::Trace& trace : outcome.traces) {
    if (trace.path == trace.name) continue;
    if (succeeds()) {
      say(fmt::format("moved {} to {}", trace.path.string(), trace.name.string()));
      publish(trace);
    } else {
      say(fmt::format("this run failed, so {} is untouched; the new trace is {}", trace.name.string(),
                      trace.path.string()));
    }
  }
  for (const capture::Trace& trace : outcome.traces) {
    if (trace.totals.launches == 0) continue;
    say_portability(trace.path, verifies(trace), outcome.traces.size() > 1 ? trace.path.string() + ": " : "");
  }
  return outcome.exit_code != 0 ? outcome.exit_code : code;
}

}  // namespace

Command record_command() {
  Command command{"record", "Run a CUDA program and record it",
                  "lockstep record -o run.lockstep -- ./program --its-option"};
  RecordArguments& arguments = command.runs(record);
  capture::Options& options = arguments.options;
  using enum trace::Goldens;
  command.text("-o,--output", options.output, "FILE", "The trace to write").required();
  add_force(command);
  command.choice("--goldens", options.goldens, {steps, hashes, readbacks},
                 "Keep what every step wrote (default), its hashes, or only what was read back");
  command.choice(
      "--sweep", options.sweep, {trace::Sweep::all, trace::Sweep::reachable},
      "After each step, hash all memory (default), or what it can reach and the rest at frame ends");
  command.text("--frame-end", options.frame_end, "PATTERN",
               "A launch of such a kernel ends a frame; with nvtx=PATTERN, such an NVTX mark or range");
  command.range("--frames", options.frames, "Record only these frames");
  add_kernel_filter(command, options.kernels, "Record");
  command.text("--driver", options.driver, "PATH|cpu",
               "The CUDA driver library to run on, whichever the program asks for");
  command.flag("--verify", arguments.verify,
               "Replay at once, and mark what varies and what is written (default with steps goldens)");
  add_seconds(
      command, "--time-limit", options.time_limit,
      "Stop recording when a step takes longer, as one does that waits for a later one (default: 60)");
  add_seconds(command, "--linger", options.linger,
              "How long a process that outlives the program may take to start using CUDA (default: 10)", 0);
  command.flag("--handle-tags", options.tag_handles, "Tag texture and surface handles (default)");
  command.words("PROGRAM", options.command, "", "The program and its arguments, after --", Option::Kind::rest)
      .required();
  return command;
}

}  // namespace lockstep::cli
