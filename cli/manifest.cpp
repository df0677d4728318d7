#include "tools/manifest/manifest.h"
#include "base/error.h"
#include "base/names.h"
#include "cli/commands.h"
#include "report/wording.h"

namespace lockstep::cli {
namespace {

struct ManifestArguments {
  std::string trace;
  std::string folder;
};

int write_manifest(const ManifestArguments& arguments) {
  const trace::Reader reader(arguments.trace);
  if (!reader.damage().empty()) throw Error(reader.damage());
  for (const tools::WrittenManifest& manifest : tools::write_manifests(reader, arguments.folder)) {
    const std::string file = printable(manifest.file.string());
    print(stdout,
          manifest.added.empty()
              ? file + " is up to date\n"
              : fmt::format("Added {} to {}\n", report::counted(manifest.added.size(), "kernel"), file));
    for (const std::string& name : manifest.unmatched)
      print(stdout, fmt::format("  not added: the trace has no PTX for {}\n", printable(name)));
  }
  return exit_pass;
}

}  // namespace

Command manifest_command() {
  Command command{"manifest", "Tie a folder of native kernels to the modules of a trace",
                  "lockstep manifest run.lockstep my-kernels"};
  ManifestArguments& arguments = command.runs(write_manifest);
  add_trace(command, arguments.trace);
  command.text("DIR", arguments.folder, "DIR", "The native folder, which gets a d4r-kernels.txt").required();
  return command;
}

}  // namespace lockstep::cli
