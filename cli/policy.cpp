#include "base/error.h"
#include "base/names.h"
#include "cli/commands.h"
#include "tools/suggest/suggest.h"

namespace lockstep::cli {
namespace {

struct SuggestArguments {
  std::vector<std::string> traces;
  replay::Options options;
  std::string output;
  bool force = false;
};

/// A policy may lie among the ports that it is for.
bool is_policy(const std::filesystem::path& path) {
  return path.extension() == ".toml";
}

int suggest_policy(const SuggestArguments& arguments) {
  if (arguments.force) force_outputs();
  OutputFile output(arguments.output, {.recognises = is_policy, .is_edited = true});
  std::deque<trace::Reader> readers;
  std::vector<const trace::Reader*> traces;
  for (const std::string& path : arguments.traces) {
    traces.push_back(&readers.emplace_back(path));
    if (!readers.back().damage().empty()) throw Error(readers.back().damage());
  }
  tools::Suggestion suggestion;
  {
    ProgressLine progress("step");
    suggestion = tools::suggest_policy(traces, arguments.options, arguments.force, {shown_on(progress)});
  }
  output.write(as_bytes(suggestion.text));

  const compare::Verdict verdict = suggestion.verdict;
  std::string text =
      fmt::format("Wrote {} {} to {}. The run {}\n", suggestion.rules,
                  suggestion.rules == 1 ? "rule" : "rules", printable(arguments.output),
                  verdict == compare::Verdict::pass ? "passes under it; read it before you rely on it."
                                                    : "does not pass under it. Not accepted:");
  for (const std::string& line : suggestion.refusals) text += "  " + printable(line) + "\n";
  if (!suggestion.forced.empty()) text += "Accepted by --force, though rounding cannot explain it:\n";
  for (const std::string& line : suggestion.forced) text += "  " + printable(line) + "\n";
  print(output.is_stream() ? stderr : stdout, text);
  return exit_code(verdict);
}

}  // namespace

Command suggest_command() {
  Command command{"policy suggest", "Write a policy under which a replay that you accept passes",
                  "lockstep policy suggest run.lockstep --native my-kernels -o policy.toml"};
  SuggestArguments& arguments = command.runs(suggest_policy);
  command.words("TRACE", arguments.traces, "FILE", "One or more traces of the program").required();
  command.text("-o,--output", arguments.output, "FILE", "The policy to write").required();
  command.flag("--force", arguments.force,
               "Replace that file if it exists, and accept errors that rounding cannot explain");
  add_replay_options(command, arguments.options);
  return command;
}

}  // namespace lockstep::cli
