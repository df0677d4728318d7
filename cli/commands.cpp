#include "cli/commands.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/overloaded.h"
#include "engine/inventory.h"

namespace lockstep::cli {
namespace {

replay::KernelNames split_names(const std::string& flag, const std::string& text) {
  replay::KernelNames names;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    if (end == start) fail("{} has an empty name", flag);
    names.insert(text.substr(start, end - start));
  }
  return names;
}

void add_option(Command& command, const replay::DeclaredOption& option) {
  const std::string flag = option.flag();
  const std::string& help = option.help;
  const size_t position = command.options.size();
  std::visit(
      Overloaded{
          [&](bool* field) { command.flag(flag, *field, help); },
          [&](std::optional<bool>* field) { command.flag(flag, *field, help); },
          [&](uint32_t* field) { command.count(flag, *field, replay::DeclaredOption::highest_count, help); },
          [&](Range* field) { command.range(flag, *field, help); },
          [&](std::chrono::milliseconds* field) { add_seconds(command, flag, *field, help); },
          [&](std::optional<compare::Mode>* field) {
            command.choice(flag, *field, {compare::Mode::isolated, compare::Mode::chained}, help);
          },
          [&](std::optional<replay::KernelNames>* field) {
            command.value(flag, option.placeholder, help,
                          [=](const std::string& text) { *field = split_names(flag, text); });
          },
          [&](std::vector<std::string>* field) { command.patterns(flag, *field, help); },
          [&](auto* text_or_path) {
            command.text(flag, *text_or_path, option.placeholder, help).choices = option.choices;
          }},
      option.field);
  if (option.needs_native) command.options[position].needs("--native");
}

}  // namespace

int exit_code(compare::Verdict verdict) {
  if (verdict == compare::Verdict::pass) return exit_pass;
  return verdict == compare::Verdict::mismatch ? exit_mismatch : exit_incomplete;
}

void add_trace(Command& command, std::string& trace) {
  command.input("TRACE", trace, "FILE", "The trace").required();
}

void add_force(Command& command) {
  command
      .value("--force", "", "Replace a file that is no earlier output of the same kind, but never an input",
             [](const std::string&) { force_outputs(); })
      .kind = Option::Kind::flag;
}

void add_json(Command& command, std::string& json) {
  command.text("--json", json, "FILE", "Write the result as JSON; - is standard output");
  add_force(command);
}

void add_policy(Command& command, std::string& policy) {
  command.input("--policy", policy, "FILE", "What is close enough (default: identical bits)");
}

void add_kernel_filter(Command& command, KernelFilter& kernels, const std::string& verb) {
  command.patterns("--kernel", kernels.only, verb + " only such kernels; can be repeated");
  command.patterns("--skip-kernel", kernels.skipped, "Leave such kernels out; can be repeated");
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
  for (const replay::DeclaredOption& option : declare_options(options)) add_option(command, option);
  options.engine.clear();
  command.run = [run = std::move(command.run), &options] {
    note_input(options.library);
    note_input(options.native);
    if (options.engine.empty()) options.engine = engine::default_engine(options.library);
    return run();
  };
}

std::function<void(const compare::StepResult&, uint64_t, uint64_t)> shown_on(ProgressLine& line) {
  return [&line](const compare::StepResult&, uint64_t done, uint64_t total) { line.update(done, total); };
}

}  // namespace lockstep::cli
