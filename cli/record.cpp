#include "capture/record.h"
#include "base/names.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "replay/module_facts.h"
#include "replay/verify.h"
#include "report/wording.h"
#include "trace/summary.h"

namespace lockstep::cli {
namespace {

struct RecordArguments {
  capture::Options options;
  bool verify = false;
};

using report::counted;

void say_what_has_ptx(const trace::Reader& reader) {
  const std::vector<trace::KernelSummary> kernels = trace::summarise(reader, replay::readable_ptx).kernels;
  size_t without = 0;
  for (const trace::KernelSummary& kernel : kernels) {
    if (kernel.has_ptx) continue;
    ++without;
    say("no PTX: " + demangle(kernel.name));
  }
  if (without != 0) {
    say(fmt::format("only NVIDIA can run {} of {}", without, counted(kernels.size(), "kernel")));
  } else if (!kernels.empty()) {
    say("every kernel has PTX");
  }
}

void say_steps(const std::vector<compare::StepResult>& steps, const char* what) {
  constexpr size_t most_named = 5;
  if (steps.empty()) return;
  say(fmt::format("{} marked: {}", counted(steps.size(), "step"), what));
  for (size_t nth = 0; nth < std::min(steps.size(), most_named); ++nth) {
    const std::string worst = report::describe_worst(steps[nth].worst());
    say(fmt::format("  {}: {}", report::describe_step({}, steps[nth]),
                    worst.empty() ? steps[nth].reason : worst));
  }
}

int verify(const capture::Options& options) {
  const std::string library =
      options.driver == "cpu" ? (support_folder() / "cpu" / "libcuda.so.1").string() : options.driver;
  replay::Verification outcome;
  {
    ProgressLine line("step");
    outcome =
        replay::verify(options.output, {.engine = "cuda", .library = library, .progress = shown_on(line)});
  }
  if (outcome.verdict == compare::Verdict::pass) {
    const uint64_t steady = outcome.result.steps.total() - outcome.varying.size();
    say(fmt::format("the trace reproduces: {} matched bit for bit", counted(steady, "step")));
  } else {
    print(stderr, report::to_text(outcome.result, style_for(stderr)));
    say(outcome.verdict == compare::Verdict::mismatch ? "the trace does not reproduce"
                                                      : "the trace could not be verified");
  }
  say_steps(outcome.varying, "results vary from run to run here, and pass only under a tolerance");
  say_steps(outcome.need_zeros, "results depend on memory that nothing has written");
  say_what_has_ptx(trace::Reader(options.output));
  return exit_code(outcome.verdict);
}

/// The exit code of the recording, apart from the program's.
int conclude(const RecordArguments& arguments, const capture::Outcome& outcome) {
  if (!outcome.written) {
    say("no trace was written: " + outcome.ending.reason);
    return exit_incomplete;
  }
  const std::filesystem::path& output = arguments.options.output;
  say(fmt::format("recorded {} ({}) on {} to {}, {}", counted(outcome.totals.steps, "step"),
                  counted(outcome.totals.launches, "launch"),
                  outcome.device.name.empty() ? "no device" : outcome.device.name, output.string(),
                  report::human_bytes(std::filesystem::file_size(output))));
  if (!outcome.ending.complete) say("the trace is incomplete: " + outcome.ending.reason);
  for (const std::string& call : outcome.ending.calls_in_flight) say("in flight: " + call);
  if (outcome.totals.steps == 0) {
    say("the trace holds no step, so there is nothing to replay");
    return exit_incomplete;
  }
  if (!outcome.totals.unmodelled.empty())
    say("some calls are not modelled, so the trace cannot pass as a whole");
  const int verified = arguments.verify ? verify(arguments.options) : exit_pass;
  if (verified != exit_pass) return verified;
  return outcome.ending.complete && outcome.totals.unmodelled.empty() ? exit_pass : exit_incomplete;
}

// Standard output belongs to the program, so all of this goes to standard error.
int record(const RecordArguments& arguments) {
  capture::Options options = arguments.options;
  options.warn = say;
  const capture::Outcome outcome = capture::record(options);
  const int code = conclude(arguments, outcome);
  return outcome.ending.exit_code != 0 ? outcome.ending.exit_code : code;
}

}  // namespace

Command record_command() {
  Command command{"record", "Run a CUDA program and record it",
                  "lockstep record -o run.lockstep --verify -- ./program --its-option"};
  RecordArguments& arguments = command.runs(record);
  capture::Options& options = arguments.options;
  using enum trace::Goldens;
  command.text("-o,--output", options.output, "FILE", "The trace to write").required();
  command.choice("--goldens", options.goldens, {steps, hashes, readbacks},
                 "Keep what every step wrote (default), its hashes, or only what was read back");
  command.text("--frame-end", options.frame_end, "PATTERN",
               "A launch of such a kernel ends a frame; with nvtx=PATTERN, such an NVTX mark or range");
  command.range("--frames", options.frames, "Record only these frames");
  command.text("--kernel", options.kernel, "PATTERN", "Record only launches of such kernels");
  command.text("--driver", options.driver, "PATH|cpu", "The CUDA driver library to run on");
  command.flag("--verify", arguments.verify,
               "Replay at once: say whether the trace reproduces, and learn what varies and what is written");
  command.flag("--no-handle-tags", options.tag_handles, "Leave texture and surface handles as they are",
               false);
  command.words("PROGRAM", options.command, "", "The program and its arguments, after --", Option::Kind::rest)
      .required();
  return command;
}

}  // namespace lockstep::cli
