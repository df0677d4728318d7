#include "report/amd_check.h"

#include "base/os/machine.h"
#include "cli/replay.h"
#include "tools/amd_check/corpus.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;
using amd_check::Outcome;

struct AmdCheckArguments {
  std::string output = "amd-check.json";
  std::string library;
  std::string zluda;
  bool allow_gfx_override = false;
  fs::path corpus;
  std::string revision;
};

/// Absolute, as the file's commands are for another folder. A bare name is left for the loader to find.
std::string library_path(const fs::path& given) {
  std::error_code missing;
  return (given.has_parent_path() || fs::exists(given, missing) ? fs::absolute(given) : given).string();
}

fs::path corpus_path(const fs::path& given) {
  const fs::path corpus =
      fs::weakly_canonical(fs::absolute(given.empty() ? amd_check::bundled_corpus() : given));
  return corpus.has_filename() ? corpus : corpus.parent_path();
}

/// For a command whose result gave `code` and `text`, if it had one.
report::Transcript transcript_of(const amd_check::Attempt& attempt, int code, const std::string& text) {
  std::string output = attempt.printed;
  for (const std::string& warning : attempt.warnings) output += message_line(warning);
  if (attempt.error.empty()) return {code, output + text};
  return {attempt.is_unavailable ? exit_incomplete : exit_bad_input,
          output + message_line(attempt.error) + text};
}

report::Transcript transcript_of(const amd_check::DevicesAttempt& attempt) {
  if (!attempt.result) return transcript_of(attempt, exit_bad_input, "");
  return transcript_of(attempt, attempt.result->devices.empty() ? exit_incomplete : exit_pass,
                       report::to_text(std::vector{*attempt.result}));
}

report::Transcript transcript_of(const amd_check::ReplayAttempt& attempt) {
  if (!attempt.result) return transcript_of(attempt, exit_bad_input, "");
  const replay::Result& result = *attempt.result;
  return transcript_of(attempt, exit_code(result.verdict()),
                       result.engine_problem.empty()
                           ? report::to_text(report::report_of(result), {})
                           : message_line(with_engine_advice(result.engine_problem)));
}

int run_amd_check(const AmdCheckArguments& arguments) {
  const fs::path corpus = corpus_path(arguments.corpus);
  note_input(corpus);
  OutputFile file(arguments.output, {"a result of amd-check", report::is_amd_check_file});
  // No older verdict may outlive a run that is interrupted.
  if (!file.is_stream()) file.write(as_bytes(report::unfinished_amd_check));

  const amd_check::EngineChoice hip{"hip", library_path(arguments.library), arguments.allow_gfx_override};
  std::vector<amd_check::Check> checks = amd_check::hip_checks(hip);
  if (!arguments.zluda.empty()) {
    const amd_check::EngineChoice zluda{"shim", library_path(arguments.zluda), arguments.allow_gfx_override};
    std::ranges::move(amd_check::zluda_checks(zluda), std::back_inserter(checks));
  }
  amd_check::require_corpus(corpus, checks);

  amd_check::FolderAliases short_paths;
  short_paths.add(corpus, "corpora");
  std::FILE* const progress = arguments.output == "-" ? stderr : stdout;
  const auto show = [&](const std::string& text) {
    print(progress, text);
    std::fflush(progress);
  };

  report::AmdCheckSummary summary{
      .version = "lockstep " LOCKSTEP_VERSION + (arguments.revision.empty() ? "" : ' ' + arguments.revision),
      .system = system_name(),
      .environment = amd_check::runtime_variables(),
      .devices = amd_check::list_devices(hip)};
  summary.devices_transcript = transcript_of(summary.devices);
  show(summary.devices_transcript.output + '\n');
  for (const amd_check::Check& check : checks) {
    report::AmdCheckEntry entry{check.title, amd_check::run_check(check, corpus)};
    entry.assessment = assess(check, entry.attempt);
    entry.transcript = transcript_of(entry.attempt);
    show(short_paths.applied_to(to_text(entry)));
    summary.verdict = overall(summary.verdict, entry.assessment.outcome);
    summary.checks.push_back(std::move(entry));
  }
  file.write(as_bytes(to_json(summary, amd_check::private_folders(corpus))));
  show(to_text(summary, arguments.output));
  if (summary.verdict == Outcome::pass) return exit_pass;
  return summary.verdict == Outcome::fail ? exit_mismatch : exit_incomplete;
}

}  // namespace

Command amd_check_command() {
  Command command{"amd-check",
                  "Run the example ports on this machine's Radeon, and write a result to send back",
                  "lockstep amd-check -o amd-check.json"};
  AmdCheckArguments& arguments = command.runs(run_amd_check);
  command.text("-o,--output", arguments.output, "FILE", "The result (default: amd-check.json)");
  command.input("--library", arguments.library, "PATH", "Another HIP runtime");
  command.input("--zluda", arguments.zluda, "PATH", "Also replay the corpus on this CUDA driver library");
  command.flag("--allow-gfx-override", arguments.allow_gfx_override, "Accept HSA_OVERRIDE_GFX_VERSION");
  command.input("--corpus", arguments.corpus, "DIR",
                "The corpus (default: corpora, beside the program's folder)");
  command.text("--revision", arguments.revision, "TEXT", "Add this to the result's version, as for a commit");
  add_force(command);
  return command;
}

}  // namespace lockstep::cli
