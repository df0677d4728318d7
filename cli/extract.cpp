#include "tools/extract/extract.h"

#include "base/names.h"
#include "cli/commands.h"
#include "cli/salvage.h"

namespace lockstep::cli {
namespace {

struct ExtractArguments {
  std::string trace;
  std::string output;
  tools::ExtractOptions options;
};

int run_extract(const ExtractArguments& arguments) {
  const tools::ExtractOptions& options = arguments.options;
  const auto [steps, totals, ending] = with_salvage(
      arguments.trace, options.steps, options.frames,
      [&](const trace::Reader& source) { return tools::extract(source, options, arguments.output); });
  print(stdout, printable(fmt::format("Extracted {} ({}) to {}: {}, {}, {} of {}",
                                      report::counted(totals.steps, "step"), to_string(steps),
                                      arguments.output, report::counted(totals.modules, "module"),
                                      report::counted(totals.pages, "page"),
                                      report::human_bytes(std::filesystem::file_size(arguments.output)),
                                      report::human_bytes(std::filesystem::file_size(arguments.trace)))) +
                    '\n');
  if (!ending.complete) say("like its source, the extract is incomplete: " + ending.reason);
  return exit_pass;
}

}  // namespace

Command extract_command() {
  Command command{"extract", "Cut steps or frames into a small trace that stands alone",
                  "lockstep extract run.lockstep --steps 14 -o step-14.lockstep"};
  ExtractArguments& arguments = command.runs(run_extract);
  add_trace(command, arguments.trace);
  command.range("--steps", arguments.options.steps, "Keep only these steps");
  command.range("--frames", arguments.options.frames, "Keep only these frames");
  command.flag("--all-memory", arguments.options.all_memory,
               "Also keep memory that the steps do not seem to reach");
  command.text("-o,--output", arguments.output, "FILE", "The trace to write").required();
  add_force(command);
  return command;
}

}  // namespace lockstep::cli
