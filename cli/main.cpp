// The command line. CLI11 is slow to compile, so only this file sees it.

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/joined.h"
#include "base/memory_limit.h"
#include "base/os/removed_on_signal.h"
#include "base/os/this_process.h"
#include "base/os/worker.h"
#include "base/parse.h"
#include "base/python.h"
#include "cli/commands.h"

namespace lockstep::cli {
namespace {

/// The words that begin the name of several commands.
const std::map<std::string, std::string> groups{{"policy", "Work with tolerance policies"}};

CLI::Option* declare(CLI::App& parser, const Option& option) {
  if (option.kind == Option::Kind::flag) {
    const auto set = [&option] { option.set({}); };
    CLI::Option* flag = parser.add_flag_callback(option.name, set, option.purpose)->trigger_on_parse();
    return option.is_hidden ? flag->group("") : flag;
  }
  if (option.kind == Option::Kind::value)
    return parser.add_option_function<std::string>(option.name, option.set, option.purpose);
  if (option.kind == Option::Kind::rest) parser.positionals_at_end();
  const auto set_each = [&option](const std::vector<std::string>& words) {
    for (const std::string& word : words) option.set(word);
  };
  CLI::Option* list =
      parser.add_option_function<std::vector<std::string>>(option.name, set_each, option.purpose);
  // A named list is given by repeating its name, so that it never swallows a positional argument.
  return option.name.starts_with('-') ? list->allow_extra_args(false) : list;
}

CLI::App& declare(CLI::App& app, const Command& command) {
  CLI::App* parent = &app;
  const size_t space = command.name.find(' ');
  if (space != std::string::npos) {
    const std::string group = command.name.substr(0, space);
    const auto existing = app.get_subcommands([&](CLI::App* other) { return other->get_name() == group; });
    parent =
        existing.empty() ? app.add_subcommand(group, groups.at(group))->require_subcommand(1) : existing[0];
  }
  CLI::App& parser = *parent->add_subcommand(command.name.substr(space + 1), command.purpose);
  parser.footer("Example:\n  " + command.example);
  std::vector<CLI::Option*> declared;
  for (const Option& option : command.options) {
    declared.push_back(declare(parser, option)->type_name(option.type)->required(option.is_required));
    if (!option.choices.empty())
      declared.back()
          ->type_name(joined(option.choices, "|"))
          ->check(CLI::IsMember(option.choices).description(""));
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    for (const std::string& other : command.options[i].needed) declared[i]->needs(parser.get_option(other));
    for (const std::string& other : command.options[i].excluded)
      declared[i]->excludes(parser.get_option(other));
  }
  return parser;
}

int run(int argc, char** argv) {
  CLI::App app("Records a CUDA program, replays it anywhere, and compares every output.", "lockstep");
  app.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
  app.footer("Exit codes: 0 pass, 1 mismatch, 2 bad usage or input, 3 something could not be checked.");
  app.require_subcommand(0, 1);
  typed_command() = CommandLine({argv, argv + argc});
  const std::vector<Command> commands = all_commands();
  const Command* chosen = nullptr;
  for (const Command& command : commands) declare(app, command).callback([&] { chosen = &command; });
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    withdraw_verdicts(typed_command());
    fail("{} (see --help)", error.what());
  } catch (const Error&) {
    withdraw_verdicts(typed_command());
    throw;
  }
  if (chosen == nullptr) fail("name a command, such as record or replay (see --help)");
  const int code = chosen->run();
  if (std::fflush(stdout) != 0) fail("cannot write the output: {}", std::strerror(errno));
  return code;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) {
  using namespace lockstep;
  respect_memory_limit();
  try {
    Worker::serve(argc, argv);
    RemovedOnSignal::install();
    prepare_program(argc, argv);
    return cli::run(argc, argv);
  } catch (const Unavailable& error) {
    cli::say(error.what());
    return cli::exit_incomplete;
  } catch (const python::Raised& error) {
    for (const std::string& line : split(error.what(), '\n')) cli::say(line);
    return cli::exit_bad_input;
  } catch (const std::bad_alloc&) {
    cli::say(OutOfMemory().what());
    return cli::exit_bad_input;
  } catch (const std::exception& error) {
    cli::say(error.what());
    return cli::exit_bad_input;
  }
}
