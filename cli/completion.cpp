// Shell completion, made from the same data as the parser.

#include <fmt/core.h>

#include <algorithm>

#include "base/joined.h"
#include "base/parse.h"
#include "cli/commands.h"

namespace lockstep::cli {
namespace {

using Words = std::vector<std::string>;
using Commands = std::vector<Command>;

/// With a backslash before each of the `special` letters.
std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

/// For every one of the three shells.
std::string quote(const std::string& text) {
  std::string plain = text;
  std::ranges::replace(plain, '`', '\'');  // They do not agree on how to escape it.
  return '"' + escaped(plain, R"("$\)") + '"';
}

bool is_named(const Option& option) {
  return option.name.starts_with('-');
}

bool takes_folder(const Option& option) {
  return option.type == "DIR";
}

bool takes_file(const Option& option) {
  return option.type.find("FILE") != std::string::npos || option.type.find("PATH") != std::string::npos ||
         option.kind == Option::Kind::rest;
}

/// The words that may follow `parent`, which is empty or a group, each with its purpose.
std::map<std::string, std::string> children(const Commands& commands, const std::string& parent) {
  std::map<std::string, std::string> found;
  for (const Command& command : commands) {
    const Words words = split(command.name, ' ');
    if (parent.empty()) found.emplace(words[0], command.purpose);
    if (words.size() == 2 && words[0] == parent) found.emplace(words[1], command.purpose);
  }
  return found;
}

/// The empty one first.
Words parents(const Commands& commands) {
  Words found{""};
  for (const auto& [name, purpose] : children(commands, "")) {
    if (!children(commands, name).empty()) found.push_back(name);
  }
  return found;
}

std::string bash_case(const Command& command) {
  std::string text = fmt::format("    {}*)\n      case $previous in\n", quote(command.name + ' '));
  Words names{"--help"};
  Words choices;
  for (const Option& option : command.options) {
    if (option.is_hidden) continue;
    if (!is_named(option)) {
      choices = option.choices;
      continue;
    }
    const Words spellings = split(option.name, ',');
    names.insert(names.end(), spellings.begin(), spellings.end());
    if (option.kind == Option::Kind::flag) continue;
    const std::string action = takes_folder(option) ? "compopt +o default -o dirnames"
                               : takes_file(option)
                                   ? "true"
                                   : "compopt +o default; offer=" + quote(joined(option.choices, " "));
    text += fmt::format("        {}) {} ;;\n", joined(spellings, " | "), action);
  }
  return text +
         fmt::format(
             "        *) if [[ $current == -* ]]; then offer={}; else offer={}; fi ;;\n      esac ;;\n",
             quote(joined(names, " ")), quote(joined(choices, " ")));
}

std::string for_bash(const Commands& commands) {
  std::string text = R"(_lockstep() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} offer=
  # bash makes three words of --engine=cpu.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $current != = ]] || current=
  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
    *" -- "*) ;;
)";
  for (const Command& command : commands) text += bash_case(command);
  for (const std::string& parent : parents(commands)) {
    Words words = parent.empty() ? Words{"--help", "--version"} : Words{"--help"};
    for (const auto& [name, purpose] : children(commands, parent)) words.push_back(name);
    text += fmt::format("    {}) offer={} ;;\n", quote(parent + ' '), quote(joined(words, " ")));
  }
  return text + R"(  esac
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current")
}
complete -o default -F _lockstep lockstep
)";
}

std::string zsh_value(const Option& option) {
  const std::string action = !option.choices.empty() ? '(' + joined(option.choices, " ") + ')'
                             : takes_folder(option)  ? "_files -/"
                             : takes_file(option)    ? "_files"
                                                     : " ";
  return fmt::format(":{}:{}", escaped(option.type.empty() ? "value" : option.type, ":"), action);
}

std::string zsh_case(const Command& command) {
  const size_t length = split(command.name, ' ').size();
  std::string text =
      fmt::format("    {}*)\n      shift {} words; (( CURRENT -= {} ))\n      _arguments -S --help",
                  quote(command.name + ' '), length, length);
  for (const Option& option : command.options) {
    if (option.is_hidden) continue;
    const bool repeats = option.kind == Option::Kind::list || option.kind == Option::Kind::rest;
    const std::string value = option.kind == Option::Kind::flag ? "" : zsh_value(option);
    for (const std::string& name : split(option.name, ',')) {
      const std::string head =
          is_named(option) ? fmt::format("{}[{}]", name, escaped(option.purpose, "[]:")) : "";
      text += " \\\n        " + quote(fmt::format("{}{}{}", repeats ? "*" : "", head, value));
    }
  }
  return text + " ;;\n";
}

std::string for_zsh(const Commands& commands) {
  std::string text = R"(#compdef lockstep
_lockstep() {
  local -a commands
  case "${words[2,CURRENT-1]} " in
)";
  for (const Command& command : commands) text += zsh_case(command);
  for (const std::string& parent : parents(commands)) {
    text += fmt::format("    {})\n      commands=(\n", quote(parent + ' '));
    for (const auto& [name, purpose] : children(commands, parent))
      text += fmt::format("        {}\n", quote(fmt::format("{}:{}", name, purpose)));
    text += "      )\n      _describe command commands ;;\n";
  }
  // It is either loaded from $fpath at the first completion, or sourced.
  return text + R"(  esac
}
if [[ ${funcstack[1]} == _lockstep ]]; then _lockstep "$@"; else compdef _lockstep lockstep; fi
)";
}

std::string for_fish(const Commands& commands) {
  std::string text = R"(function __lockstep_after
    set -l words (commandline -opc)
    string match -q -- $argv[1] "$words[2..] "
end
complete -c lockstep -l help
complete -c lockstep -n "__lockstep_after ' '" -l version
)";
  for (const std::string& parent : parents(commands)) {
    for (const auto& [name, purpose] : children(commands, parent)) {
      text += fmt::format("complete -c lockstep -n \"__lockstep_after '{} '\" -f -a {} -d {}\n", parent, name,
                          quote(purpose));
    }
  }
  for (const Command& command : commands) {
    for (const Option& option : command.options) {
      if (option.is_hidden || (!is_named(option) && option.choices.empty())) continue;
      text += fmt::format("complete -c lockstep -n \"__lockstep_after '{} *'\"", command.name);
      for (const std::string& name : is_named(option) ? split(option.name, ',') : Words())
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (option.kind != Option::Kind::flag) text += takes_file(option) ? " -r" : " -x";
      if (takes_folder(option)) text += " -a '(__fish_complete_directories)'";
      if (!option.choices.empty()) text += " -a " + quote(joined(option.choices, " "));
      text += fmt::format(" -d {}\n", quote(option.purpose));
    }
  }
  return text;
}

int print_completion(const std::string& shell) {
  const auto generate = shell == "bash" ? for_bash : shell == "zsh" ? for_zsh : for_fish;
  print(stdout, generate(all_commands()));
  return exit_pass;
}

}  // namespace

Command completion_command() {
  Command command{"completion", "Print a script with which a shell completes commands and options",
                  "lockstep completion bash > lockstep.bash && source lockstep.bash"};
  command.one_of("SHELL", command.runs(print_completion), {"bash", "zsh", "fish"}, "The shell").required();
  return command;
}

}  // namespace lockstep::cli
