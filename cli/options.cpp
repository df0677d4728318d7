#include "cli/options.h"

#include "base/error.h"
#include "base/parse.h"

namespace lockstep::cli {

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::needs(std::string other) {
  needed.push_back(std::move(other));
  return *this;
}

Option& Option::excludes(std::string other) {
  excluded.push_back(std::move(other));
  return *this;
}

Option& Command::value(std::string option, std::string type, std::string help, Option::Set set) {
  return options.emplace_back(Option{std::move(option), std::move(type), std::move(help), std::move(set)});
}

Option& Command::flag_pair(const std::string& option, const std::function<void(bool)>& set, std::string help,
                           bool can_be_on) {
  Option& on = value(option, "", std::move(help), [set](const std::string&) { set(true); });
  Option& off = value("--no-" + option.substr(2), "", "Turn " + option + " off",
                      [set](const std::string&) { set(false); });
  on.kind = off.kind = Option::Kind::flag;
  off.is_hidden = !can_be_on;
  return on;
}

Option& Command::flag(const std::string& option, bool& target, std::string help) {
  return flag_pair(
      option, [&target](bool on) { target = on; }, std::move(help), target);
}

Option& Command::flag(const std::string& option, std::optional<bool>& target, std::string help) {
  return flag_pair(
      option, [&target](bool on) { target = on; }, std::move(help), true);
}

Option& Command::range(std::string option, Range& target, std::string help) {
  return value(std::move(option), "A:B", std::move(help),
               [&target](const std::string& given) { target = parse_range(given); });
}

Option& Command::words(std::string option, std::vector<std::string>& target, std::string type,
                       std::string help, Option::Kind kind) {
  Option& added =
      value(std::move(option), std::move(type), std::move(help), [&target, kind](const std::string& given) {
        if (kind == Option::Kind::list) note_input(given);
        target.push_back(given);
      });
  added.kind = kind;
  return added;
}

Option& Command::patterns(const std::string& option, std::vector<std::string>& target, std::string help) {
  Option& added = value(option, "PATTERN", std::move(help), [&target, option](const std::string& given) {
    target.push_back(not_empty(option, given));
  });
  added.kind = Option::Kind::list;
  return added;
}

Option& Command::one_of(const std::string& option, std::string& target, std::vector<std::string> choices,
                        std::string help) {
  Option& added = text(option, target, "", std::move(help));
  added.choices = std::move(choices);
  return added;
}

const std::string& Command::not_empty(const std::string& option, const std::string& given) {
  if (given.empty()) fail("{} is empty", option);
  return given;
}

uint64_t Command::parse_count(const std::string& option, const std::string& given, uint64_t most) {
  const uint64_t number = parse_number<uint64_t>(given).value_or(0);
  if (number == 0 || number > most) fail("{} takes a number from 1 to {}, not '{}'", option, most, given);
  return number;
}

}  // namespace lockstep::cli
