#include "cli/commands.h"

namespace lockstep::cli {

int compare_files(const CompareArguments& arguments) {
  const Outputs outputs(arguments.outputs, {arguments.golden, arguments.actual, arguments.policy});
  compare::FileOptions options = arguments.options;
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  options.evidence_budget = arguments.outputs.evidence_budget();
  compare::Result result;
  {
    ProgressLine progress("frame");
    options.progress = [&progress](uint64_t done, uint64_t total) { progress.update(done, total); };
    result = compare::compare_files(arguments.golden, arguments.actual, options);
  }
  const compare::Verdict verdict = result.verdict();
  outputs.write(std::move(result));
  return exit_code(verdict);
}

}  // namespace lockstep::cli
