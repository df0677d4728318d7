#include "tools/diff/diff.h"

#include "cli/commands.h"

namespace lockstep::cli {
namespace {

struct DiffArguments {
  std::string golden;
  std::string actual;
  std::string policy;
  OutputOptions outputs;
};

int diff(const DiffArguments& arguments) {
  const Outputs outputs(arguments.outputs);
  replay::Options options;
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  tools::DiffResult result;
  {
    ProgressLine line("step");
    result =
        tools::diff(trace::Reader(arguments.golden), trace::Reader(arguments.actual), options,
                    {.progress = shown_on(line), .evidence_budget = arguments.outputs.evidence_budget()});
  }
  const compare::Verdict verdict = result.verdict();
  outputs.write(std::move(result));
  return exit_code(verdict);
}

}  // namespace

Command diff_command() {
  Command command{"diff", "Compare two traces step by step, and name the first call or golden that differs",
                  "lockstep diff old-driver.lockstep new-driver.lockstep"};
  DiffArguments& arguments = command.runs(diff);
  command.input("A", arguments.golden, "FILE", "The trace whose goldens count").required();
  command.input("B", arguments.actual, "FILE", "The trace to hold against it").required();
  add_policy(command, arguments.policy);
  add_outputs(command, arguments.outputs);
  return command;
}

}  // namespace lockstep::cli
