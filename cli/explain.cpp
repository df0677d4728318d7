#include "tools/explain/explain.h"

#include "base/parse.h"
#include "cli/replay.h"
#include "replay/check/outputs.h"

namespace lockstep::cli {
namespace {

struct ExplainArguments : ReplayArguments {
  explainer::Question question;
};

compare::Position parse_pixel(const std::string& text) {
  std::vector<uint64_t> numbers;
  for (const std::string& part : split(text + ',', ',')) {
    const std::optional<uint64_t> number = parse_number<uint64_t>(part);
    if (!number) fail("--at takes X,Y or X,Y,Z, not '{}'", text);
    numbers.push_back(*number);
  }
  if (numbers.size() != 2 && numbers.size() != 3) fail("--at takes X,Y or X,Y,Z, not '{}'", text);
  return {numbers[0], numbers[1], numbers.size() == 3 ? numbers[2] : 0};
}

uint64_t parse_offset(const std::string& text) {
  const std::optional<uint64_t> offset =
      text.starts_with("0x") ? parse_number<uint64_t>(text.substr(2), 16) : parse_number<uint64_t>(text);
  if (!offset) fail("--byte takes an offset from 0, not '{}'", text);
  return *offset;
}

int run_explain(const ExplainArguments& arguments) {
  ReplayArguments replayed = static_cast<const ReplayArguments&>(arguments);
  if (const uint64_t step = arguments.question.step; step != 0)
    replayed.options.selection.steps = {step, step};
  return judge_trace(replayed,
                     [&](const trace::Reader& reader, replay::Options options, replay::Observer observer) {
                       if (options.outputs_only) options = replay::judging_outputs(options);
                       ProgressLine line("step");
                       observer.progress = shown_on(line);
                       return explainer::explain(reader, options, arguments.question, observer);
                     });
}

}  // namespace

Command explain_command() {
  Command command{"explain", "Find the thread, instruction and source line behind a value",
                  "lockstep explain run.lockstep --engine shim --library zluda/libcuda.so -o reproducer"};
  ExplainArguments& arguments = command.runs(run_explain);
  explainer::Question& question = arguments.question;
  add_replay_arguments(command, arguments);
  command.flag("--outputs-only", arguments.options.outputs_only, "Replay chained and judge only outputs");
  command
      .count("--step", question.step, UINT64_MAX,
             "Replay and explain only this step (default: the first mismatch)")
      .excludes("--steps");
  command
      .value("--at", "X,Y", "Explain this pixel (default: the worst value)",
             [&](const std::string& text) { question.at = parse_pixel(text); })
      .excludes("--byte");
  command.value("--byte", "OFFSET", "Explain the value at this byte",
                [&](const std::string& text) { question.byte = parse_offset(text); });
  command.count("--resource", question.resource, UINT32_MAX,
                "Look in this buffer or array (default: the first that differs or changes)");
  command.text("-o,--output", question.reproducer, "DIR", "Write a reproducer to send upstream")
      .excludes("--redact");
  return command;
}

}  // namespace lockstep::cli
