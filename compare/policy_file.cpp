// Reads a policy. toml++ is slow to compile, so only this file sees it.

#include <toml++/toml.h>

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "base/error.h"
#include "base/names.h"
#include "base/text_file.h"
#include "compare/policy.h"

namespace lockstep::compare {
namespace {

constexpr int64_t largest_size = int64_t{1} << 40;

/// An error whose message lacks only the file's name.
struct Mistake : std::runtime_error {
  Mistake(const toml::source_region& where, const std::string& what)
      : std::runtime_error(fmt::format("{}: {}", where.begin.line, printable(what))) {}
};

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

void allow_keys(const toml::table& table, const std::vector<std::string_view>& known) {
  for (const auto& entry : table) {
    const std::string_view key = entry.first.str();
    if (std::ranges::find(known, key) != known.end()) continue;
    const std::string_view closest = std::ranges::min(known, {}, [&](std::string_view candidate) {
      return candidate.ends_with(fmt::format("_{}", key)) ? 1 : edit_distance(key, candidate);
    });
    std::string hint = "; the keys here are";
    for (const std::string_view name : known) hint += fmt::format("{} {}", name == known[0] ? "" : ",", name);
    if (closest.ends_with(key) || edit_distance(key, closest) <= 2)
      hint = fmt::format("; did you mean '{}'?", closest);
    throw Mistake(entry.first.source(), fmt::format("unknown key '{}'{}", key, hint));
  }
}

/// A value, with the key to blame. It is false if the key is absent.
struct Value {
  const toml::node* node = nullptr;
  std::string_view key;

  explicit operator bool() const { return node != nullptr; }
  [[noreturn]] void must(const std::string& what) const {
    throw Mistake(node->source(), fmt::format("'{}' must {}", key, what));
  }

  bool flag() const {
    if (!node->is_boolean()) must("be true or false");
    return node->as_boolean()->get();
  }

  std::string text() const {
    if (!node->is_string() || node->as_string()->get().empty()) must("be a string that is not empty");
    if (node->as_string()->get().find('\0') != std::string::npos) must("not hold a NUL");
    return node->as_string()->get();
  }

  uint64_t integer(int64_t lowest, int64_t highest) const {
    if (!node->is_integer() || node->as_integer()->get() < lowest || node->as_integer()->get() > highest) {
      must(fmt::format("be an integer from {} to {}", lowest, highest));
    }
    return node->as_integer()->get();
  }

  double number(double lowest, double highest) const {
    double value = std::numeric_limits<double>::quiet_NaN();
    if (node->is_integer()) value = static_cast<double>(node->as_integer()->get());
    if (node->is_floating_point()) value = node->as_floating_point()->get();
    if (value >= lowest && value <= highest) return value;
    if (highest == DBL_MAX) must(lowest > 0 ? "be a finite number above 0" : "be a finite number, 0 or more");
    if (highest < 1) must("be a fraction from 0 to under 1: write 2.5% as 0.025");
    must(fmt::format("be a number from {} to {}", lowest, highest));
  }

  Range range() const {
    if (node->is_integer()) return {integer(1, INT64_MAX), integer(1, INT64_MAX)};
    if (!node->is_string()) must(R"(be a number, or a range such as "2:5", "2:" or ":5")");
    try {
      return parse_range(text());
    } catch (const Error& error) {
      must(fmt::format("be a range: {}", error.what()));
    }
  }

  /// One item may stand for a list of one.
  std::vector<Value> items() const {
    if (node == nullptr) return {};
    if (!node->is_array()) return {*this};
    std::vector<Value> values;
    for (const toml::node& item : *node->as_array()) values.push_back({&item, key});
    if (values.empty()) must("not be an empty list");
    return values;
  }

  void expect_table(const std::vector<std::string_view>& keys, std::string_view example) const {
    if (!node->is_table()) must(fmt::format("be a table, as in {}", example));
    allow_keys(*node->as_table(), keys);
  }

  Value operator[](std::string_view name) const { return {node->as_table()->get(name), name}; }

  Value required(std::string_view name) const {
    if (!(*this)[name]) must(fmt::format("have '{}'", name));
    return (*this)[name];
  }

  void exclude(std::string_view one, std::initializer_list<std::string_view> others) const {
    for (const std::string_view other : others) {
      if ((*this)[one] && (*this)[other]) (*this)[other].must(fmt::format("not be given with '{}'", one));
    }
  }
};

std::vector<std::string_view> rule_keys() {
  std::vector<std::string_view> keys{
      "name",     "optional", "operation",     "kernel", "file",  "parameter", "parameter_offset",
      "resource", "variable", "source_offset", "frames", "steps", "type",      "offset",
      "width",    "height",   "depth",         "pitch",  "whole", "channels",  "mask",
      "peak",     "outliers", "output"};
  for (const LimitKind& kind : limit_kinds()) keys.push_back(kind.key);
  return keys;
}

void read_operations(const Value& table, Rule& rule) {
  for (const Value& item : table["operation"].items()) {
    const std::string name = item.text();
    if (name != "launch" && name != "readback" && name != "copy" && name != "file")
      item.must(R"(be "launch", "readback", "copy" or "file")");
    for (const char* key : {"kernel", "parameter", "parameter_offset"}) {
      if (name != "launch" && table[key]) table[key].must(fmt::format("not be given for a {}", name));
    }
    for (const char* key : {"resource", "variable"}) {
      if (name == "file" && table[key]) table[key].must("not be given for a file");
    }
    if (name != "file" && table["file"]) table["file"].must(fmt::format("not be given for a {}", name));
    rule.operations.push_back(name);
  }
  const auto is_copy = [](const std::string& name) { return name == "readback" || name == "copy"; };
  if (table["source_offset"] && (rule.operations.empty() || !std::ranges::all_of(rule.operations, is_copy))) {
    table["source_offset"].must(R"(go with operation = "readback" or "copy")");
  }
}

void read_match(const Value& table, Rule& rule) {
  table.exclude("file", {"kernel", "parameter", "parameter_offset", "resource", "variable"});
  table.exclude("parameter", {"parameter_offset"});
  table.exclude("resource", {"variable"});
  read_operations(table, rule);
  for (const Value& item : table["kernel"].items()) rule.kernels.push_back(item.text());
  for (const Value& item : table["file"].items()) rule.files.push_back(item.text());
  if (const Value value = table["parameter"]) rule.parameter = value.integer(0, 1 << 20);
  if (const Value value = table["parameter_offset"]) {
    rule.parameter_offset = value.integer(0, 1 << 20);
    if (*rule.parameter_offset % 4 != 0) value.must("be a multiple of 4");
  }
  if (const Value value = table["resource"]) rule.resource = value.integer(1, UINT32_MAX);
  if (const Value value = table["variable"]) rule.variable = value.text();
  if (const Value value = table["source_offset"]) rule.source_offset = value.integer(0, largest_size);
  if (const Value value = table["frames"]) rule.frames = value.range();
  if (const Value value = table["steps"]) rule.steps = value.range();
}

void read_layout(const Value& table, Rule& rule) {
  if (const Value value = table["type"]) {
    const std::string name = value.text();
    try {
      rule.type = image::parse_format(name);
    } catch (const Error& error) {
      value.must(fmt::format("be a type: {}", error.what()));
    }
  }
  table.exclude("whole", {"offset", "width"});
  if (const Value value = table["whole"]) rule.whole = value.flag();
  if (const Value value = table["offset"]) rule.offset = value.integer(0, largest_size);
  for (const auto& [key, size] : {std::pair{"width", &rule.width},
                                  {"height", &rule.height},
                                  {"depth", &rule.depth},
                                  {"pitch", &rule.pitch}}) {
    if (!table[key]) continue;
    *size = table[key].integer(1, largest_size);
    if (rule.width == 0) table[key].must("go with 'width'");
  }
  // A launch has many resources, and one range cannot describe them all.
  const bool of_launches = !rule.kernels.empty() || std::ranges::count(rule.operations, "launch") != 0;
  for (const char* key : {"offset", "width"}) {
    if (table[key] && of_launches && !rule.names_resource())
      table[key].must("go with 'parameter', 'parameter_offset', 'resource' or 'variable'");
  }
  if (!rule.type || rule.width == 0) return;
  try {
    image::validate(
        {rule.type->element, rule.type->channels, rule.width, rule.height, rule.depth, rule.pitch});
  } catch (const Error& error) {
    table[rule.pitch != 0 ? "pitch" : "width"].must(fmt::format("suit the type and shape: {}", error.what()));
  }
}

void read_channels(const Value& value, Rule& rule) {
  if (value.node->is_string()) {
    for (const char letter : value.text()) {
      const size_t channel = std::string_view("rgba").find(letter);
      if (channel == std::string_view::npos)
        value.must(R"(be letters of "rgba", or a list of numbers from 0)");
      rule.channels.push_back(channel);
    }
  } else {
    if (!value.node->is_array()) value.must(R"(be letters of "rgba", or a list of numbers from 0)");
    for (const Value& item : value.items())
      rule.channels.push_back(item.integer(0, image::most_channels - 1));
  }
  std::ranges::sort(rule.channels);
  if (std::ranges::adjacent_find(rule.channels) != rule.channels.end()) value.must("name no channel twice");
  if (rule.type && rule.channels.back() >= rule.type->channels) {
    value.must(fmt::format("be among the {} that the type has", rule.type->channels));
  }
}

Rectangle read_mask(const Value& mask) {
  mask.expect_table({"x", "y", "width", "height"}, "{ x = 0, y = 0, width = 64, height = 16 }");
  return {mask.required("x").integer(0, largest_size), mask.required("y").integer(0, largest_size),
          mask.required("width").integer(1, largest_size), mask.required("height").integer(1, largest_size)};
}

OutlierLimit read_outliers(const Value& table) {
  constexpr double under_one = 1 - DBL_EPSILON;
  table.expect_table({"over", "over_of_peak", "max_share"}, "{ over_of_peak = 0.01, max_share = 0.0001 }");
  table.exclude("over", {"over_of_peak"});
  if (!table["over"] && !table["over_of_peak"]) table.must("have 'over' or 'over_of_peak'");
  const Threshold over = table["over"] ? Threshold{table["over"].number(0, DBL_MAX), false}
                                       : Threshold{table["over_of_peak"].number(0, under_one), true};
  return {over, table.required("max_share").number(0, under_one)};
}

void read_limits(const Value& table, Rule& rule) {
  if (const Value value = table["peak"]) rule.peak = value.number(DBL_MIN, DBL_MAX);
  for (const LimitKind& kind : limit_kinds()) {
    const Value value = table[kind.key];
    if (!value) continue;
    if (kind.key == "max_steps") value.integer(0, static_cast<int64_t>(kind.highest));
    rule.limits.push_back({&kind, value.number(kind.lowest, kind.highest)});
  }
  for (const Value& item : table["outliers"].items()) rule.outliers.push_back(read_outliers(item));
}

Rule read_rule(const Value& table) {
  table.expect_table(rule_keys(), "[[rule]]");
  Rule rule{.line = table.node->source().begin.line};
  if (const Value value = table["name"]) rule.name = value.text();
  if (const Value value = table["optional"]) rule.optional = value.flag();
  if (const Value value = table["output"]) rule.output = value.flag();
  read_match(table, rule);
  read_layout(table, rule);
  if (const Value value = table["channels"]) read_channels(value, rule);
  for (const Value& item : table["mask"].items()) rule.masks.push_back(read_mask(item));
  read_limits(table, rule);
  return rule;
}

std::vector<Rule> read_rules(const toml::table& root) {
  for (const auto& [key, value] : root) {
    if (std::ranges::count(rule_keys(), key.str()) != 0)
      throw Mistake(key.source(), fmt::format("'{}' must be in a rule: put [[rule]] above it", key.str()));
  }
  const Value table{&root, "policy"};
  table.expect_table({"rule", "schema"}, "");
  if (const Value value = table["schema"]; value && value.node->value_exact<int64_t>() != 1)
    value.must("be the number 1, the only one that this version reads");
  if (table["rule"] && !table["rule"].node->is_array()) table["rule"].must("be written [[rule]]");
  std::vector<Rule> rules;
  for (const Value& item : table["rule"].items()) rules.push_back(read_rule(item));
  return rules;
}

}  // namespace

Policy parse_policy(std::string_view text, const std::string& file) {
  if (text.substr(0, 4).find('\0') != std::string_view::npos)
    fail("{}:1: it is UTF-16 or not text; TOML must be saved as UTF-8", file);
  try {
    return {file, read_rules(toml::parse(text))};
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}", file, error.source().begin.line, printable(std::string(error.description())));
  } catch (const Mistake& mistake) {
    fail("{}:{}", file, mistake.what());
  }
}

Policy load_policy(const std::filesystem::path& path) {
  return parse_policy(read_text_file(path), path.string());
}

}  // namespace lockstep::compare
