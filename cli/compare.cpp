#include <chrono>

#include "base/serialize.h"
#include "cli/commands.h"
#include "compare/files/files.h"
#include "compare/policy/python_metric.h"

namespace lockstep::cli {
namespace {

struct Comparison {
  std::string golden;
  std::string actual;
  compare::FileOptions options;
};

struct CompareArguments {
  Comparison comparison;
  std::string policy;
  OutputOptions outputs;
};

compare::FileResult run(const Comparison& comparison) {
  ProgressLine line("frame");
  return compare::compare_files(comparison.golden, comparison.actual, comparison.options,
                                [&](uint64_t done, uint64_t total) { line.update(done, total); });
}

const Worker::Task comparing("compare", [](Worker::Input& input) {
  compare::answer_with(input, [&] { return serialize(run(deserialize<Comparison>(input.job))); });
});

compare::FileResult run_in_worker(const Comparison& comparison) {
  constexpr std::chrono::years no_limit(1);
  return deserialize<compare::FileResult>(
      compare::await_answer(Worker(comparing, serialize(comparison)), comparison.options.policy, no_limit));
}

int compare_files(const CompareArguments& arguments) {
  Comparison comparison = arguments.comparison;
  const Outputs outputs(arguments.outputs);
  compare::FileOptions& options = comparison.options;
  if (!arguments.policy.empty()) options.policy = compare::load_policy(arguments.policy);
  options.evidence_budget = arguments.outputs.evidence_budget();
  compare::FileResult result =
      compare::has_python_metrics(options.policy) ? run_in_worker(comparison) : run(comparison);
  const compare::Verdict verdict = result.verdict();
  outputs.write(std::move(result));
  return exit_code(verdict);
}

}  // namespace

Command compare_command() {
  Command command{"compare", "Compare two images, or two folders of numbered frames",
                  "lockstep compare golden.exr actual.exr --flip --report lockstep-report"};
  CompareArguments& arguments = command.runs(compare_files);
  compare::FileOptions& options = arguments.comparison.options;
  command
      .input("GOLDEN", arguments.comparison.golden, "PATH",
             "An EXR, PNG, .npy or headerless file, or a folder")
      .required();
  command.input("ACTUAL", arguments.comparison.actual, "PATH", "What to hold against it").required();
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
