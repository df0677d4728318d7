#include <chrono>

#include "base/serialize.h"
#include "cli/commands.h"
#include "compare/files/files.h"
#include "compare/policy/python_metric.h"

namespace lockstep::cli {
namespace {

struct CompareArguments {
  std::string golden;
  std::string actual;
  compare::FileOptions options;
  std::string policy;
  OutputOptions outputs;
};

int compare_files(const CompareArguments& arguments) {
  const Outputs outputs(arguments.outputs, {arguments.golden, arguments.actual, arguments.policy});
  compare::FileOptions options = arguments.options;
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  options.evidence_budget = arguments.outputs.evidence_budget();
  const auto run = [&] {
    ProgressLine progress("frame");
    options.progress = [&progress](uint64_t done, uint64_t total) { progress.update(done, total); };
    return compare::compare_files(arguments.golden, arguments.actual, options);
  };
  compare::Result result;
  if (compare::has_python_metrics(options.policy)) {
    constexpr std::chrono::years no_limit(1);
    result = deserialize<compare::Result>(
        compare::run_apart(options.policy, no_limit, [&] { return serialize(run()); }));
  } else {
    result = run();
  }
  const compare::Verdict verdict = result.verdict();
  outputs.write(std::move(result));
  return exit_code(verdict);
}

}  // namespace

Command compare_command() {
  Command command{"compare", "Compare two images, or two folders of numbered frames",
                  "lockstep compare golden.exr actual.exr --flip --report report"};
  CompareArguments& arguments = command.runs(compare_files);
  compare::FileOptions& options = arguments.options;
  command.text("GOLDEN", arguments.golden, "PATH", "An EXR, PNG, .npy or headerless file, or a folder")
      .required();
  command.text("ACTUAL", arguments.actual, "PATH", "What to hold against it").required();
  add_policy(command, arguments.policy);
  command.value("--size", "WxH", "Of headerless frames",
                [&options](const std::string& text) { options.size = compare::parse_frame_size(text); });
  command
      .value("--format", "FORMAT", "Of headerless frames, as in rgba16f (default: their extension)",
             [&options](const std::string& text) { options.format = image::parse_format(text); })
      .needs("--size");
  command.flag("--flip", options.flip, "Measure FLIP too: HDR for floats, LDR for the rest");
  command.flag("--ssim", options.ssim, "Measure SSIM too");
  add_outputs(command, arguments.outputs);
  return command;
}

}  // namespace lockstep::cli
