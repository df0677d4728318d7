#include "compare/policy/toml_value.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/joined.h"
#include "base/nesting.h"
#include "base/text_file.h"

namespace lockstep::compare {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 0; at < to.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at] ? 0 : 1);
      diagonal = std::exchange(row[at + 1], std::min({replaced, row[at] + 1, row[at + 1] + 1}));
    }
  }
  return row.back();
}

constexpr const char* backslash_advice =
    "between double quotes a backslash starts an escape, so write paths with /";

std::string advice_on(std::string_view cause) {
  if (cause.find("utf-8") != std::string_view::npos) return "; save the file as UTF-8";
  if (cause.find("escape") != std::string_view::npos || cause.find("hex digit") != std::string_view::npos)
    return fmt::format("; {}", backslash_advice);
  return "";
}

}  // namespace

std::filesystem::path Value::path(const std::filesystem::path& folder) const {
  const std::string typed = text();
  if (std::ranges::any_of(typed, [](unsigned char letter) { return letter < ' '; }))
    must(fmt::format("not hold a control character; {}", backslash_advice));
  return resolve_typed_path(folder, typed);
}

void allow_keys(const toml::table& table, const std::vector<std::string_view>& known) {
  for (const auto& entry : table) {
    const std::string_view key = entry.first.str();
    if (std::ranges::find(known, key) != known.end()) continue;
    const std::string_view closest = std::ranges::min(known, {}, [&](std::string_view candidate) {
      return candidate.ends_with(fmt::format("_{}", key)) ? 1 : edit_distance(key, candidate);
    });
    std::string hint = "; the keys here are " + joined(known, ", ");
    if (closest.ends_with(key) || edit_distance(key, closest) <= 2)
      hint = fmt::format("; did you mean '{}'?", closest);
    throw Mistake(entry.first.source(), fmt::format("unknown key '{}'{}", key, hint));
  }
}

void read_toml(std::string_view text, const std::string& file,
               const std::function<void(const toml::table&)>& read) {
  refuse_deep_nesting(text, file);
  try {
    read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const std::string cause(error.description());
    fail("{}:{}: {}{}", file, error.source().begin.line, printable(cause), advice_on(cause));
  } catch (const Mistake& mistake) {
    fail("{}:{}", file, mistake.what());
  }
}

}  // namespace lockstep::compare
