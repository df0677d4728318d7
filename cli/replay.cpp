#include "cli/commands.h"
#include "cli/output.h"

namespace lockstep::cli {
namespace {

struct ReplayArguments {
  std::string trace;
  replay::Options options;
  std::string policy;
  OutputOptions outputs;
};

int run_replay(const ReplayArguments& arguments) {
  replay::Options options = arguments.options;
  const Outputs outputs(arguments.outputs,
                        {arguments.trace, arguments.policy, options.library, options.native.string()});
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  options.evidence_budget = arguments.outputs.evidence_budget();
  const trace::Reader reader(arguments.trace);
  compare::Result result = replay_with_progress(reader, options);
  const compare::Verdict verdict = result.verdict();
  if (!result.engine_problem.empty()) say(result.engine_problem + " (--engine cpu needs no GPU)");
  outputs.write(std::move(result));
  // What precedes the damage has been replayed, but bad input outranks any verdict.
  if (!reader.damage().empty()) throw Error(reader.damage());
  return exit_code(verdict);
}

}  // namespace

Command replay_command() {
  Command command{"replay", "Run a trace again and compare each step with its golden",
                  "lockstep replay run.lockstep --engine cpu --native my-kernels"};
  ReplayArguments& arguments = command.runs(run_replay);
  add_trace(command, arguments.trace);
  add_replay_options(command, arguments.options);
  add_policy(command, arguments.policy);
  add_outputs(command, arguments.outputs);
  return command;
}

}  // namespace lockstep::cli
