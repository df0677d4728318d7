#include "tools/bisect/bisect.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/joined.h"
#include "cli/replay.h"

namespace lockstep::cli {
namespace {

/// The `replay` that does what the probe did, with all other options as they were typed.
std::string command_for(const tools::Probe& probe, bool between_outputs, const CommandLine& typed) {
  CommandLine command = typed.as("replay").without_outputs().without("--frames").without("--mode");
  command = probe.native.empty()
                ? without_native(command)
                : command.with("--native-kernels", joined({probe.native.begin(), probe.native.end()}, ","));
  if (probe.mode == compare::Mode::isolated || between_outputs) command = command.without("--kernel");
  if (probe.mode == compare::Mode::chained)
    command = between_outputs ? command.with("--mode", "chained") : command.with_flag("--outputs-only");
  return command.with("--steps", to_string(probe.steps)).quoted();
}

tools::Bisection bisect_with_progress(const trace::Reader& reader, const replay::Options& options,
                                      replay::Observer observer) {
  std::optional<ProgressLine> line;
  uint64_t replays = 0;
  observer.progress = [&](const compare::StepResult&, uint64_t done, uint64_t total) {
    if (done == 1 || !line) line.emplace(fmt::format("replay {}, step", ++replays));
    line->update(done, total);
  };
  return tools::bisect(reader, options, observer);
}

int run_bisect(const ReplayArguments& arguments) {
  return judge_trace(arguments, [&](const trace::Reader& reader, const replay::Options& options,
                                    const replay::Observer& observer) {
    tools::Bisection result = bisect_with_progress(reader, options, observer);
    for (tools::Culprit& culprit : result.culprits)
      culprit.command = command_for(culprit.reproducer, result.between_outputs, arguments.outputs.command);
    return result;
  });
}

}  // namespace

Command bisect_command() {
  Command command{"bisect", "Find the kernels that make a chained replay fail",
                  "lockstep bisect run.lockstep --native my-kernels --policy policy.toml"};
  add_replay_arguments(command, command.runs(run_bisect));
  std::ranges::find(command.options, "--mode", &Option::name)->purpose =
      "Only chained: outputs are judged in a chain";
  return command;
}

}  // namespace lockstep::cli
