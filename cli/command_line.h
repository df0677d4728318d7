#pragma once

#include <string>
#include <vector>

#include "tools/bisect/result.h"
#include "tools/diff/diff.h"

namespace lockstep::explainer {
struct Result;
}

namespace lockstep::cli {

/// The words of a command, the program first. Options are spelt "--name value" or "--name=value".
class CommandLine {
 public:
  CommandLine() = default;
  explicit CommandLine(std::vector<std::string> words) : words_(std::move(words)) {}

  /// Empty if the option is not there.
  std::string value_of(const std::string& option) const;
  /// Whether an argument is a name of that file.
  bool names_file(const std::string& file) const;
  /// These two are for options that take a value.
  CommandLine without(const std::string& option) const;
  CommandLine with(const std::string& option, const std::string& value) const;
  CommandLine with_flag(const std::string& flag) const;
  CommandLine without_flag(const std::string& flag) const;
  /// Without the options that name files to write, so that a second run leaves the first one's results.
  CommandLine without_outputs() const;
  /// The same arguments for another command of one word.
  CommandLine as(const std::string& command) const;
  /// The same program with other arguments.
  CommandLine other(const std::vector<std::string>& arguments) const;

  /// For a shell.
  std::string quoted() const;

 private:
  /// The index of the option, or else of the end of the options.
  size_t find(const std::string& option) const;

  std::vector<std::string> words_;
};

/// What this process was started with; main() sets it.
CommandLine& typed_command();

/// Without --native and the options that go with it.
CommandLine without_native(const CommandLine& command);

/// What to run after `command` gave `result`. Empty when there is nothing to suggest.
std::string next_command(const CommandLine& command, const compare::Findings& result);
std::string next_command(const CommandLine& command, const replay::Result& result);
std::string next_command(const CommandLine& command, const tools::DiffResult& result);
std::string next_command(const CommandLine& command, const tools::Bisection& result);
std::string next_command(const CommandLine& command, const explainer::Result& result);

}  // namespace lockstep::cli
