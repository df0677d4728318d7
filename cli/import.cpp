#include <algorithm>
#include <ctime>

#include "base/names.h"
#include "cli/commands.h"
#include "tools/d4r/import.h"

namespace lockstep::cli {
namespace {

int import_dumps(const tools::d4r::ImportOptions& given) {
  tools::d4r::ImportOptions options = given;
  options.header = {
      .recorder = LOCKSTEP_VERSION, .started = std::time(nullptr), .command = {"lockstep", "import"}};
  const std::vector<tools::d4r::ImportedDump> dumps = tools::d4r::import_dumps(options);

  std::string text = fmt::format("Imported into {}:\n", printable(options.trace.string()));
  size_t step = 0;
  for (const tools::d4r::ImportedDump& dump : dumps) {
    text += fmt::format("  step {}  {}{}{}\n", ++step, printable(dump.folder.string()),
                        dump.has_code ? "" : "; no code",
                        dump.problem.empty() ? "" : "; can never be checked: " + dump.problem);
  }
  if (!std::ranges::all_of(dumps, &tools::d4r::ImportedDump::has_code))
    text += "note: a kernel with no code replays only with --native; --module gives it code\n";
  print(stdout, text + "note: the goldens are whatever wrote gpu-output, and do not count as NVIDIA's\n");
  return exit_pass;
}

}  // namespace

Command import_command() {
  Command command{"import", "Make a trace of d4r's launch dumps",
                  "lockstep import dumps/ -o dumps.lockstep --module modules/"};
  tools::d4r::ImportOptions& options = command.runs(import_dumps);
  command.input("DIR", options.folder, "DIR", "A dump, or a folder of replay-* dumps").required();
  command.text("-o,--output", options.trace, "TRACE", "The trace to write").required();
  add_force(command);
  command.words("--module", options.modules, "PATH",
                "The kernels' code: PTX, a fatbin, or a folder of them; may be repeated");
  return command;
}

}  // namespace lockstep::cli
