#include "cli/commands.h"
#include "cli/output.h"

namespace lockstep::cli {

int exit_code(compare::Verdict verdict) {
  if (verdict == compare::Verdict::pass) return exit_pass;
  return verdict == compare::Verdict::mismatch ? exit_mismatch : exit_incomplete;
}

compare::Result replay_with_progress(const trace::Reader& reader, replay::Options options) {
  ProgressLine line("step");
  options.progress = [&line](const compare::StepResult&, uint64_t done, uint64_t total) {
    line.update(done, total);
  };
  return replay::replay(reader, options);
}

int replay(const ReplayArguments& arguments) {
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

}  // namespace lockstep::cli
