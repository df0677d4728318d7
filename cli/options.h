#pragma once

// A command and its options as plain data, from which main.cpp makes the parser and the help.

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/output/inputs.h"
#include "base/range.h"

namespace lockstep::cli {

struct Option {
  enum class Kind : uint8_t {
    value,
    flag,
    list,  ///< Several values: `set` is called for each.
    rest,  ///< All the remaining words, whatever they look like.
  };
  /// Throws an Error on a bad value.
  using Set = std::function<void(const std::string& value)>;

  std::string name;  ///< "--json", "-o,--output", or "TRACE" for a positional one.
  std::string type;  ///< As in "FILE".
  std::string purpose;
  Set set;
  Kind kind = Kind::value;
  bool is_hidden = false;  ///< From the help and from completion.
  std::vector<std::string> choices;
  bool is_required = false;
  std::vector<std::string> needed;    ///< Other options that must be given with this one.
  std::vector<std::string> excluded;  ///< Other options that must not.

  Option& required();
  Option& needs(std::string other);
  Option& excludes(std::string other);
};

struct Command {
  std::string name;  ///< Two words for one of a group, as in "policy suggest".
  std::string purpose;
  std::string example;
  /// Returns the exit code, and throws an Error on bad input.
  std::function<int()> run;
  std::deque<Option> options;

  /// Returns the arguments that `action` will get, for the options to fill.
  template <class Arguments>
  Arguments& runs(int (*action)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    run = [arguments, action] { return action(*arguments); };
    return *arguments;
  }

  Option& value(std::string option, std::string type, std::string help, Option::Set set);
  /// Every flag has a `--no-` form, and the last one given counts. The help shows it if `target` can be on
  /// without the flag.
  Option& flag(const std::string& option, bool& target, std::string help);
  Option& flag(const std::string& option, std::optional<bool>& target, std::string help);
  Option& range(std::string option, Range& target, std::string help);
  /// Each word of a list is an input().
  Option& words(std::string option, std::vector<std::string>& target, std::string type, std::string help,
                Option::Kind kind = Option::Kind::list);
  /// An option that can be repeated, each time with a pattern for kernels.
  Option& patterns(const std::string& option, std::vector<std::string>& target, std::string help);
  Option& one_of(const std::string& option, std::string& target, std::vector<std::string> choices,
                 std::string help);

  /// An empty value is most likely an unset shell variable, and must not quietly mean "not given".
  template <class Text>
  Option& text(const std::string& option, Text& target, std::string type, std::string help) {
    return value(option, std::move(type), std::move(help),
                 [&target, option](const std::string& given) { target = not_empty(option, given); });
  }

  /// A file or folder that the command reads, and that no output may then replace.
  template <class Text>
  Option& input(const std::string& option, Text& target, std::string type, std::string help) {
    return value(option, std::move(type), std::move(help), [&target, option](const std::string& given) {
      note_input(given);
      target = not_empty(option, given);
    });
  }

  /// A whole number from 1 to `most`.
  template <class Number>
  Option& count(const std::string& option, Number& target, uint64_t most, std::string help) {
    return value(option, "N", std::move(help), [&target, option, most](const std::string& given) {
      target = static_cast<Number>(parse_count(option, given, most));
    });
  }

  template <class Target, class Enum>
  Option& choice(std::string option, Target& target, std::initializer_list<Enum> values, std::string help) {
    std::map<std::string, Enum> by_name;
    for (const Enum item : values) by_name.emplace(to_string(item), item);
    Option& added = value(std::move(option), "", std::move(help),
                          [&target, by_name](const std::string& given) { target = by_name.at(given); });
    for (const Enum item : values) added.choices.emplace_back(to_string(item));
    return added;
  }

 private:
  Option& flag_pair(const std::string& option, const std::function<void(bool)>& set, std::string help,
                    bool can_be_on);
  static const std::string& not_empty(const std::string& option, const std::string& given);
  static uint64_t parse_count(const std::string& option, const std::string& given, uint64_t most);
};

}  // namespace lockstep::cli
