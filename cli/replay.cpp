#include "cli/commands.h"
#include "cli/output.h"
#include "report/json.h"

namespace lockstep::cli {

int exit_code(compare::Verdict verdict) {
  if (verdict == compare::Verdict::pass) return exit_pass;
  return verdict == compare::Verdict::mismatch ? exit_mismatch : exit_incomplete;
}

int replay(const ReplayArguments& arguments) {
  const Destination destination(arguments.trace, arguments.outputs.json);
  const trace::Reader reader(arguments.trace);
  const compare::Result result = replay::replay(reader, arguments.options);
  const bool engine_missing = !result.engine_problem.empty();
  destination.write(engine_missing ? "" : report::to_text(result, style_for(stdout)),
                    report::to_json(result));
  if (engine_missing) say(result.engine_problem + " (--engine cpu needs no GPU)");
  // What precedes the damage has been replayed, but bad input outranks any verdict.
  if (!reader.damage().empty()) throw Error(reader.damage());
  return exit_code(result.verdict());
}

}  // namespace lockstep::cli
