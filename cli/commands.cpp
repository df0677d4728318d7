#include "cli/commands.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "engine/inventory.h"
#include "engine/names.h"

namespace lockstep::cli {
namespace {

std::set<std::string> split_names(const std::string& text) {
  std::set<std::string> names;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    if (end == start) fail("--native-kernels has an empty name");
    names.insert(text.substr(start, end - start));
  }
  return names;
}

}  // namespace

int exit_code(compare::Verdict verdict) {
  if (verdict == compare::Verdict::pass) return exit_pass;
  return verdict == compare::Verdict::mismatch ? exit_mismatch : exit_incomplete;
}

void add_trace(Command& command, std::string& trace) {
  command.text("TRACE", trace, "FILE", "The trace").required();
}

void add_json(Command& command, std::string& json) {
  command.text("--json", json, "FILE", "Write the result as JSON; - is standard output");
}

void add_policy(Command& command, std::string& policy) {
  command.text("--policy", policy, "FILE", "What is close enough (default: identical bits)");
}

void add_outputs(Command& command, OutputOptions& outputs) {
  outputs.command = typed_command();
  add_json(command, outputs.json);
  command.text("--junit", outputs.junit, "FILE", "Write the result as JUnit XML");
  command.text("--markdown", outputs.markdown, "FILE", "Write the result as Markdown");
  command.text("--report", outputs.report, "DIR", "Write a page that shows each mismatch: DIR/index.html");
  command.flag("--redact", outputs.redact, "Leave buffer contents and code out of every output");
}

void add_seconds(Command& command, const std::string& option, std::chrono::milliseconds& target,
                 std::string help, double least) {
  command.value(option, "SECONDS", std::move(help), [&target, option, least](const std::string& text) {
    char* end = nullptr;
    const double seconds = std::strtod(text.c_str(), &end);
    if (text.empty() || *end != '\0' || !(seconds >= least && seconds <= 1e6))
      fail("{} must be from {} to 1000000 seconds", option, least);
    target = std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
  });
}

void add_replay_options(Command& command, replay::Options& options) {
  using enum compare::Mode;
  command.one_of("--engine", options.engine, {engine::names.begin(), engine::names.end()},
                 "What executes the steps (default: cuda, or else hip)");
  options.engine.clear();
  command.run = [run = std::move(command.run), &options] {
    if (options.engine.empty()) options.engine = engine::default_engine(options.library);
    return run();
  };
  command.text("--library", options.library, "PATH", "The engine's driver library");
  command.choice("--mode", options.mode, {isolated, chained},
                 "Start each step from golden state (default), or from the step before");
  command.text("--native", options.native, "DIR",
               "Replace kernel NAME with DIR/NAME.hsaco, .hip, .spv, .cubin, .ptx or .py");
  command
      .value("--native-kernels", "NAMES", "Replace only these kernels: mangled names, with commas between",
             [&options](const std::string& text) { options.native_kernels = split_names(text); })
      .needs("--native");
  command
      .text("--native-target", options.native_target, "NAME",
            "Use DIR/NAME/ (default: the device's, as in gfx1201)")
      .needs("--native");
  command.flag("--native-fp8", options.native_fp8, "Prefer DIR/NAME-fp8/").needs("--native");
  command.flag("--native-accuracy", options.native_accuracy, "Use the tree under DIR/accuracy/")
      .needs("--native");
  command.flag("--require-native", options.require_native,
               "Do not pass unless a native kernel ran, and none fell back");
  command.flag("--allow-gfx-override", options.allow_gfx_override,
               "Run although HSA_OVERRIDE_GFX_VERSION is set");
  command.flag("--relocate", options.relocate, "Move memory and handles even where they could stay");
  command.count("--repeat", options.repeat, 100000,
                "Run N times, judge each step by its worst run, and name those that vary");
  command.flag("--poison", options.poison,
               "Fill memory that nothing has written with NaNs; needs `record --verify`");
  command.range("--steps", options.selection.steps, "Check only these steps");
  command.range("--frames", options.selection.frames, "Check only these frames");
  command.text("--kernel", options.selection.kernel, "PATTERN", "Check only launches of such kernels");
  add_seconds(command, "--time-limit", options.time_limit, "A step that takes longer has hung (default: 60)");
}

std::function<void(const compare::StepResult&, uint64_t, uint64_t)> shown_on(ProgressLine& line) {
  return [&line](const compare::StepResult&, uint64_t done, uint64_t total) { line.update(done, total); };
}

compare::Result replay_with_progress(const trace::Reader& reader, replay::Options options) {
  ProgressLine line("step");
  options.progress = shown_on(line);
  return replay::replay(reader, options);
}

}  // namespace lockstep::cli
