#include "cli/replay.h"

#include <algorithm>

#include "cli/salvage.h"
#include "replay/check/outputs.h"
#include "tools/save/save.h"

namespace lockstep::cli {
namespace {

/// A misspelt name would switch its kernel off, and the run might pass.
void require_replaced(const trace::Reader& reader, const replay::Options& options) {
  try {
    std::vector<std::string> replaced = replay::replaced_kernels(reader, options);
    std::ranges::sort(replaced);
    for (const std::string& name : *options.native_kernels) {
      if (!std::ranges::binary_search(replaced, name))
        fail("--native-kernels names {}, but {} replaces no such kernel of the trace", name,
             options.native.string());
    }
  } catch (const Unavailable&) {
    return;  // The replay says so.
  }
}

int run_replay(const ReplayArguments& arguments) {
  return judge_trace(arguments,
                     [&](const trace::Reader& reader, replay::Options options, replay::Observer observer) {
                       if (options.outputs_only) options = replay::judging_outputs(options);
                       ProgressLine line("step");
                       observer.progress = shown_on(line);
                       if (arguments.save.empty()) return replay::replay(reader, options, observer);
                       return tools::replay_and_save(reader, options, arguments.save, observer);
                     });
}

}  // namespace

std::string with_engine_advice(const std::string& problem) {
  return problem + " (see `lockstep devices`; --engine cpu needs no GPU)";
}

int judge_trace(const ReplayArguments& arguments, const TraceCommand& judge) {
  replay::Options options = arguments.options;
  const Outputs outputs(arguments.outputs);
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  replay::Observer observer{.evidence_budget = arguments.outputs.evidence_budget()};
  // Bisection and --repeat replay many times.
  std::set<std::string> said;
  observer.refused = [&](const std::filesystem::path& file, const std::string& reason) {
    const std::string first_line = reason.substr(0, reason.find('\n'));  // The report has any traceback.
    if (said.insert(reason).second)
      say(arguments.outputs.redact ? file.string() + " does not load" : first_line);
  };
  std::string damage;
  const auto run = [&](const trace::Reader& reader) {
    damage = reader.damage();
    if (options.native_kernels) require_replaced(reader, options);
    return judge(reader, options, observer);
  };
  TraceResult judged = with_salvage(arguments.trace, options.selection.steps, options.selection.frames, run);
  const auto& result = std::visit([](const auto& any) -> const replay::Result& { return any; }, judged);
  const compare::Verdict verdict = result.verdict();
  if (!result.engine_problem.empty()) say(with_engine_advice(result.engine_problem));
  std::visit([&](auto& any) { outputs.write(std::move(any)); }, judged);
  // What precedes the damage has been replayed, but bad input outranks any verdict.
  if (!damage.empty()) throw Error(damage);
  return exit_code(verdict);
}

void add_replay_arguments(Command& command, ReplayArguments& arguments) {
  add_trace(command, arguments.trace);
  add_replay_options(command, arguments.options);
  add_policy(command, arguments.policy);
  add_outputs(command, arguments.outputs);
}

Command replay_command() {
  Command command{"replay", "Run a trace again and compare each step with its golden",
                  "lockstep replay run.lockstep --engine cpu --native my-kernels"};
  ReplayArguments& arguments = command.runs(run_replay);
  add_replay_arguments(command, arguments);
  command.flag("--outputs-only", arguments.options.outputs_only,
               "Replay chained and judge only outputs, as bisect does first");
  command
      .text("--save", arguments.save, "FILE", "Replay chained, and write the engine's results as a new trace")
      .excludes("--redact");
  return command;
}

}  // namespace lockstep::cli
