// The command line. CLI11 is slow to compile, so only this file sees it.

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/output.h"

namespace lockstep::cli {
namespace {

/// Set by the subcommand that was chosen.
using Action = std::function<int()>;

/// Set before any subcommand is declared.
CommandLine command_line;

template <class Arguments>
std::pair<CLI::App*, Arguments*> add_command(CLI::App& app, Action& action, const char* name,
                                             const char* purpose, const char* example,
                                             int (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* command = app.add_subcommand(name, purpose);
  command->footer(std::string("Example:\n  ") + example);
  command->callback([&action, arguments, run] { action = [arguments, run] { return run(*arguments); }; });
  return {command, arguments.get()};
}

CLI::Option* add_range(CLI::App& command, const char* name, Range& range, const char* purpose) {
  const auto set = [&range](const std::string& text) { range = parse_range(text); };
  return command.add_option_function<std::string>(name, set, purpose)->type_name("A:B");
}

/// An empty value is most likely an unset shell variable, and must not quietly mean "not given".
template <class Text>
CLI::Option* add_text(CLI::App& command, const char* name, Text& text, const char* type,
                      const char* purpose) {
  const auto set = [&text, name](const std::string& value) {
    if (value.empty()) fail("{} is empty", name);
    text = value;
  };
  return command.add_option_function<std::string>(name, set, purpose)->type_name(type);
}

template <class Target, class Enum>
void add_choice(CLI::App& command, const char* name, Target& target, std::initializer_list<Enum> values,
                const char* purpose) {
  std::map<std::string, Enum> by_name;
  for (const Enum value : values) by_name.emplace(to_string(value), value);
  const auto set = [&target, by_name](const std::string& text) { target = by_name.at(text); };
  command.add_option_function<std::string>(name, set, purpose)->check(CLI::IsMember(by_name));
}

void add_trace(CLI::App& command, std::string& trace) {
  add_text(command, "TRACE", trace, "FILE", "The trace")->required();
}

void add_json(CLI::App& command, std::string& json) {
  add_text(command, "--json", json, "FILE", "Write the result as JSON; - is standard output");
}

/// For every command that judges.
void add_outputs(CLI::App& command, OutputOptions& outputs) {
  outputs.command = command_line;
  add_json(command, outputs.json);
  add_text(command, "--junit", outputs.junit, "FILE", "Write the result as JUnit XML");
  add_text(command, "--markdown", outputs.markdown, "FILE", "Write the result as Markdown");
  add_text(command, "--report", outputs.report, "DIR",
           "Write a page that shows each mismatch: DIR/index.html");
  command.add_flag("--redact", outputs.redact, "Leave buffer contents and code out of every output");
}

void add_record(CLI::App& app, Action& action) {
  const auto [command, arguments] =
      add_command(app, action, "record", "Run a CUDA program and record it",
                  "lockstep record -o run.lockstep --verify -- ./program --its-option", record);
  capture::Options& options = arguments->options;
  using enum trace::Goldens;
  add_text(*command, "-o,--output", options.output, "FILE", "The trace to write")->required();
  add_choice(*command, "--goldens", options.goldens, {steps, hashes, readbacks},
             "Keep what every step wrote (default), its hashes, or only what was read back");
  add_text(*command, "--frame-end", options.frame_end, "PATTERN", "A launch of such a kernel ends a frame");
  add_range(*command, "--frames", options.frames, "Record only these frames");
  add_text(*command, "--kernel", options.kernel, "PATTERN", "Record only launches of such kernels");
  add_text(*command, "--driver", options.driver, "PATH|cpu", "The CUDA driver library to run on");
  command->add_flag("--verify", arguments->verify, "Replay at once, and say whether the trace reproduces");
  command->add_flag_callback(
      "--no-handle-tags", [&options] { options.tag_handles = false; },
      "Leave texture and surface handles as they are");
  command->add_option("PROGRAM", options.command, "The program and its arguments, after --")->required();
  command->positionals_at_end();
}

void add_replay_options(CLI::App& command, replay::Options& options) {
  using enum compare::Mode;
  command.add_option("--engine", options.engine, "What executes the steps (default: cuda)")
      ->check(CLI::IsMember({"cuda", "shim", "hip", "cpu"}));
  add_text(command, "--library", options.library, "PATH", "The engine's driver library");
  add_choice(command, "--mode", options.mode, {isolated, chained},
             "Start each step from golden state (default), or from the step before");
  add_text(command, "--native", options.native, "DIR", "Replace kernel NAME with DIR/NAME.ptx or NAME.cubin");
  command.add_flag("--require-native", options.require_native, "Do not pass unless a native kernel ran");
  command.add_flag("--relocate", options.relocate, "Move memory and handles even where they could stay");
  add_range(command, "--steps", options.selection.steps, "Check only these steps");
  add_range(command, "--frames", options.selection.frames, "Check only these frames");
  add_text(command, "--kernel", options.selection.kernel, "PATTERN", "Check only launches of such kernels");
  const auto set_limit = [&options](double seconds) {
    if (!(seconds >= 0.001 && seconds <= 1e6)) fail("--time-limit must be from 0.001 to 1000000 seconds");
    options.time_limit = std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
  };
  command
      .add_option_function<double>("--time-limit", set_limit,
                                   "A step that takes longer has hung (default: 60)")
      ->type_name("SECONDS");
}

void add_replay(CLI::App& app, Action& action) {
  const auto [command, arguments] =
      add_command(app, action, "replay", "Run a trace again and compare each step with its golden",
                  "lockstep replay run.lockstep --engine cpu --native my-kernels", replay);
  replay::Options& options = arguments->options;
  add_trace(*command, arguments->trace);
  add_replay_options(*command, options);
  add_text(*command, "--policy", arguments->policy, "FILE", "What is close enough (default: identical bits)");
  add_outputs(*command, arguments->outputs);
}

void add_policy(CLI::App& app, Action& action) {
  CLI::App* policy = app.add_subcommand("policy", "Work with tolerance policies")->require_subcommand(1);
  const auto [command, arguments] =
      add_command(*policy, action, "suggest", "Write a policy under which a replay that you accept passes",
                  "lockstep policy suggest run.lockstep --native my-kernels -o policy.toml", suggest_policy);
  add_trace(*command, arguments->trace);
  add_text(*command, "-o,--output", arguments->output, "FILE", "The policy to write")->required();
  command->add_flag("--force", arguments->force, "Replace that file if it exists");
  add_replay_options(*command, arguments->options);
}

void add_compare(CLI::App& app, Action& action) {
  const auto [command, arguments] =
      add_command(app, action, "compare", "Compare two images, or two folders of numbered frames",
                  "lockstep compare golden.exr actual.exr --flip --report report", compare_files);
  compare::FileOptions& options = arguments->options;
  add_text(*command, "GOLDEN", arguments->golden, "PATH", "An EXR, PNG, .npy or headerless file, or a folder")
      ->required();
  add_text(*command, "ACTUAL", arguments->actual, "PATH", "What to hold against it")->required();
  add_text(*command, "--policy", arguments->policy, "FILE", "What is close enough (default: identical bits)");
  const auto set_size = [&options](const std::string& text) {
    options.size = compare::parse_frame_size(text);
  };
  CLI::Option* size = command->add_option_function<std::string>("--size", set_size, "Of headerless frames");
  size->type_name("WxH");
  const auto set_format = [&options](const std::string& text) { options.format = image::parse_format(text); };
  command
      ->add_option_function<std::string>("--format", set_format,
                                         "Of headerless frames, as in rgba16f (default: their extension)")
      ->type_name("FORMAT")
      ->needs(size);
  command->add_flag("--flip", options.flip, "Measure FLIP too: HDR for floats, LDR for the rest");
  command->add_flag("--ssim", options.ssim, "Measure SSIM too");
  add_outputs(*command, arguments->outputs);
}

void add_export(CLI::App& app, Action& action) {
  const auto [command, arguments] =
      add_command(app, action, "export", "Write a step's inputs and goldens as files",
                  "lockstep export run.lockstep --step 14 -o step-14", export_step);
  replay::ExportOptions& options = arguments->options;
  using enum image::FileFormat;
  add_trace(*command, arguments->trace);
  const auto set_step = [&options](const std::string& text) {
    const Range steps = parse_range(text);
    if (steps.first != steps.last) fail("--step takes one step, and {} is a range", text);
    options.step = steps.first;
  };
  command->add_option_function<std::string>("--step", set_step, "The step")->type_name("N")->required();
  add_text(*command, "-o,--output", options.folder, "DIR", "The folder to write to")->required();
  add_choice(*command, "--format", options.format, {exr, png, npy, raw},
             "Of the files (default: for each, one that loses nothing)");
  add_text(*command, "--policy", arguments->policy, "FILE", "Its rules give buffers a type and shape");
}

void add_inspection(CLI::App& app, Action& action, const char* name, const char* purpose, const char* example,
                    int (*run)(const InspectArguments&)) {
  const auto [command, arguments] = add_command(app, action, name, purpose, example, run);
  add_trace(*command, arguments->trace);
  add_json(*command, arguments->json);
}

void add_dump(CLI::App& app, Action& action) {
  const auto [command, arguments] =
      add_command(app, action, "dump", "List a trace's events or calls, or write out a module",
                  "lockstep dump run.lockstep --module 1 --ptx -o kernels.ptx", dump);
  add_trace(*command, arguments->trace);
  CLI::Option* steps =
      add_range(*command, "--steps", arguments->steps, "Only these steps, and what leads to each");
  CLI::Option* calls =
      command->add_flag("--calls", arguments->calls, "The call log instead")->excludes(steps);
  CLI::Option* image =
      command->add_option("--module", arguments->module, "Write out this module's image instead");
  CLI::Option* output = add_text(*command, "-o,--output", arguments->output, "FILE", "Where to write it");
  image->type_name("ID")->check(CLI::PositiveNumber)->excludes(steps)->excludes(calls)->needs(output);
  output->needs(image);
  command->add_flag("--ptx", arguments->ptx, "Its PTX, not its image")->needs(image);
}

int run(int argc, char** argv) {
  CLI::App app("Records a CUDA program, replays it anywhere, and compares every output.", "lockstep");
  app.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
  app.footer("Exit codes: 0 pass, 1 mismatch, 2 bad usage or input, 3 something could not be checked.");
  app.require_subcommand(0, 1);
  command_line = CommandLine({argv, argv + argc});
  Action action;
  add_record(app, action);
  add_replay(app, action);
  add_policy(app, action);
  add_compare(app, action);
  add_export(app, action);
  add_inspection(app, action, "info", "Say what a trace holds", "lockstep info run.lockstep", info);
  add_inspection(app, action, "check", "Read a whole trace and say whether it is sound",
                 "lockstep check run.lockstep", check);
  add_dump(app, action);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    withdraw_verdicts(command_line);
    fail("{} (see --help)", error.what());
  } catch (const Error&) {
    withdraw_verdicts(command_line);
    throw;
  }
  if (!action)
    fail("name a command: record, replay, compare, export, policy, info, check or dump (see --help)");
  const int code = action();
  if (std::fflush(stdout) != 0) fail("cannot write the output: {}", std::strerror(errno));
  return code;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) {
  using namespace lockstep;
  try {
    return cli::run(argc, argv);
  } catch (const Unavailable& error) {
    cli::say(error.what());
    return cli::exit_incomplete;
  } catch (const std::bad_alloc&) {
    cli::say("out of memory");
    return cli::exit_bad_input;
  } catch (const std::exception& error) {
    cli::say(error.what());
    return cli::exit_bad_input;
  }
}
