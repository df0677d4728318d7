#include "base/names.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "replay/module_facts.h"
#include "trace/summary.h"

namespace lockstep::cli {
namespace {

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

/// Replays chained, on the driver that recorded. If each step then matches, each also started from
/// golden state, so this vouches for isolated replay too.
int verify(const capture::Options& options) {
  const trace::Reader reader(options.output);
  const std::string library =
      options.driver == "cpu" ? (support_folder() / "cpu" / "libcuda.so.1").string() : options.driver;
  const compare::Result result =
      replay_with_progress(reader, {.library = library, .mode = compare::Mode::chained});
  if (result.verdict() == compare::Verdict::pass) {
    say(fmt::format("the trace reproduces: {} matched bit for bit", counted(result.steps.checked, "step")));
  } else {
    print(stderr, report::to_text(result, style_for(stderr)));
    say(result.verdict() == compare::Verdict::mismatch ? "the trace does not reproduce"
                                                       : "the trace could not be verified");
  }
  say_what_has_ptx(reader);
  return exit_code(result.verdict());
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

}  // namespace

// Standard output belongs to the program, so all of this goes to standard error.
int record(const RecordArguments& arguments) {
  capture::Options options = arguments.options;
  options.warn = say;
  const capture::Outcome outcome = capture::record(options);
  const int code = conclude(arguments, outcome);
  return outcome.ending.exit_code != 0 ? outcome.ending.exit_code : code;
}

}  // namespace lockstep::cli
