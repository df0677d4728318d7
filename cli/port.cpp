#include "tools/port/port.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/names.h"
#include "cli/commands.h"

namespace lockstep::cli {
namespace {

struct PortArguments {
  std::string trace;
  std::string folder;
  KernelFilter kernels;
};

int start_port(const PortArguments& arguments) {
  if (arguments.folder == "-") fail("--output takes a folder, not standard output");
  const trace::Reader reader(arguments.trace);
  const tools::StartedPort port = tools::start_port(reader, arguments.kernels, arguments.folder);
  for (const tools::StartedFile& file : port.files) {
    const char* fate = std::array{"wrote", "added to", "kept"}.at(static_cast<size_t>(file.fate));
    const bool names_kernel = !file.kernel.empty() && file.kernel != file.path.stem().string();
    print(stdout, printable(fmt::format("{} {}{}", fate, file.path.string(),
                                        names_kernel ? ", for " + file.kernel : "")) +
                      '\n');
  }
  for (const std::string& note : port.notes) print(stdout, "note: " + printable(note) + '\n');
  if (!port.suite.empty()) {
    const std::string suite = port.suite.string();
    print(stdout,
          "Fill in the kernels, and run: " +
              typed_command().other({"gate", suite.starts_with('-') ? "./" + suite : suite}).quoted() + '\n');
  }
  std::ranges::for_each(port.problems, say);
  return port.problems.empty() ? exit_pass : exit_incomplete;
}

}  // namespace

Command port_command() {
  Command command{"port",
                  "Start a HIP port: empty kernels with the recorded parameters, a policy and a suite",
                  "lockstep port run.lockstep -o my-kernels --kernel blur"};
  PortArguments& arguments = command.runs(start_port);
  add_trace(command, arguments.trace);
  command.text("-o,--output", arguments.folder, "DIR", "The native folder; no file in it is replaced")
      .required();
  add_kernel_filter(command, arguments.kernels, "Port");
  return command;
}

}  // namespace lockstep::cli
