#include "cli/command_line.h"

#include <algorithm>

#include "base/joined.h"
#include "base/os/shell.h"
#include "engine/table.h"
#include "replay/options.h"
#include "tools/explain/result.h"

namespace lockstep::cli {

size_t CommandLine::find(const std::string& option) const {
  const auto ends_search = [&](const std::string& word) {
    return word == "--" || word == option || word.starts_with(option + '=');
  };
  return std::ranges::find_if(words_, ends_search) - words_.begin();
}

std::string CommandLine::value_of(const std::string& option) const {
  const size_t at = find(option);
  if (at == words_.size() || words_[at] == "--") return "";
  if (words_[at] != option) return words_[at].substr(option.size() + 1);
  return at + 1 < words_.size() ? words_[at + 1] : "";
}

bool CommandLine::names_file(const std::string& file) const {
  return std::ranges::any_of(words_, [&](const std::string& word) {
    std::error_code no_file;
    return std::filesystem::equivalent(word, file, no_file);
  });
}

CommandLine CommandLine::without(const std::string& option) const {
  CommandLine result = *this;
  while (!result.value_of(option).empty()) {
    const auto first = result.words_.begin() + static_cast<ptrdiff_t>(result.find(option));
    result.words_.erase(first, first + (*first == option ? 2 : 1));
  }
  return result;
}

CommandLine CommandLine::with(const std::string& option, const std::string& value) const {
  CommandLine result = without(option);
  result.words_.insert(result.words_.begin() + static_cast<ptrdiff_t>(result.find(option)), {option, value});
  return result;
}

CommandLine CommandLine::with_flag(const std::string& flag) const {
  CommandLine result = without_flag(flag);
  result.words_.insert(result.words_.begin() + static_cast<ptrdiff_t>(result.find(flag)), flag);
  return result;
}

CommandLine CommandLine::without_flag(const std::string& flag) const {
  CommandLine result = *this;
  const size_t at = find(flag);
  if (at != words_.size() && words_[at] != "--")
    result.words_.erase(result.words_.begin() + static_cast<ptrdiff_t>(at));
  return result;
}

CommandLine CommandLine::without_outputs() const {
  return without("--json")
      .without("--junit")
      .without("--markdown")
      .without("--report")
      .without("--save")
      .without_flag("--force");
}

CommandLine CommandLine::as(const std::string& command) const {
  CommandLine result = *this;
  result.words_.at(1) = command;
  return result;
}

CommandLine CommandLine::other(const std::vector<std::string>& arguments) const {
  CommandLine result(arguments);
  result.words_.insert(result.words_.begin(), words_.empty() ? "lockstep" : words_.front());
  return result;
}

std::string CommandLine::quoted() const {
  return joined(words_, " ", shell_word);
}

CommandLine& typed_command() {
  static CommandLine command;
  return command;
}

CommandLine without_native(const CommandLine& command) {
  CommandLine result = command.without("--native").without_flag("--require-native");
  replay::Options unused;
  for (const replay::DeclaredOption& option : declare_options(unused)) {
    if (!option.needs_native) continue;
    result = std::holds_alternative<bool*>(option.field) ? result.without_flag(option.flag())
                                                         : result.without(option.flag());
  }
  return result;
}

std::string next_command(const CommandLine& command, const compare::Findings& result) {
  if (result.mismatches.empty() || !command.value_of("--report").empty()) return "";
  return command.without_outputs().with("--report", "lockstep-report").quoted();
}

namespace {

/// `can_narrow` is whether the same command can run a mismatched step alone.
std::string next_for_trace(const CommandLine& command, const replay::Result& result, bool can_narrow) {
  if (result.verdict() == compare::Verdict::pass) return "";
  const compare::Findings& findings = result;
  if (std::string with_report = next_command(command, findings); !with_report.empty()) return with_report;

  const CommandLine again = command.without_outputs();
  const std::string trace = result.trace.starts_with('-') ? "./" + result.trace : result.trace;
  if (!result.engine_problem.empty())
    return engine::traits(result.engine).interprets
               ? ""
               : again.without("--library").with("--engine", "cpu").quoted();
  if (result.mismatches.empty() && result.unchecked.empty()) return command.other({"info", trace}).quoted();
  const std::string step =
      std::to_string((result.mismatches.empty() ? result.unchecked : result.mismatches).front().step);
  if (result.mismatches.empty() || !can_narrow)
    return command.other({"dump", trace, "--steps", step}).quoted();
  if (result.mode == compare::Mode::chained)
    return again.without_flag("--outputs-only").with("--mode", "isolated").quoted();
  return again.with("--steps", step).quoted();
}

}  // namespace

std::string next_command(const CommandLine& command, const replay::Result& result) {
  const bool can_isolate = result.goldens == trace::Goldens::steps;
  // Where a chain could be isolated, that shows first whether the step is at fault.
  const bool can_explain =
      !result.mismatches.empty() && result.mismatches.front().launch != 0 &&
      (result.mode == compare::Mode::isolated || result.goldens == trace::Goldens::hashes);
  if (!can_explain) return next_for_trace(command, result, can_isolate);
  const CommandLine explain = command.without_outputs().as("explain");
  if (command.value_of("--report").empty()) return explain.with("--report", "lockstep-report").quoted();
  return explain.without("--steps").with("--step", std::to_string(result.mismatches.front().step)).quoted();
}

std::string next_command(const CommandLine& command, const explainer::Result& result) {
  CommandLine again = command.without_outputs();
  if (result.divergence && result.divergence->is_proved && result.compared != 0 && !result.reproducer)
    return again.without_flag("--redact").with("-o", "lockstep-reproducer").quoted();
  for (const char* option : {"--step", "--at", "--byte", "--resource", "-o", "--output"})
    again = again.without(option);
  again = again.as("replay");
  if (result.mismatches.empty()) return next_for_trace(again, result, false);
  return again.with("--steps", std::to_string(result.step)).quoted();
}

std::string next_command(const CommandLine& command, const tools::DiffResult& result) {
  return next_for_trace(command, result, false);
}

std::string next_command(const CommandLine& command, const tools::Bisection& result) {
  if (result.mismatches.empty()) return next_for_trace(command, result, false);
  if (!result.culprits.empty()) return result.culprits.front().command;
  const CommandLine again = command.without_outputs();
  return (result.fails_without_native ? without_native(again) : again.as("replay").without("--mode"))
      .quoted();
}

}  // namespace lockstep::cli
