// Reads a policy.

#include <algorithm>
#include <cfloat>

#include "base/error.h"
#include "base/limits.h"
#include "base/names.h"
#include "base/text_file.h"
#include "compare/policy/policy.h"
#include "compare/policy/python_metric.h"
#include "compare/policy/toml_value.h"

namespace lockstep::compare {
namespace {

constexpr int64_t largest_size = limits::resource_bytes;

std::vector<std::string_view> rule_keys() {
  std::vector<std::string_view> keys{
      "name",     "optional", "operation",     "kernel", "file",  "parameter", "parameter_offset",
      "resource", "variable", "source_offset", "frames", "steps", "type",      "offset",
      "width",    "height",   "depth",         "pitch",  "whole", "channels",  "mask",
      "peak",     "outliers", "output",        "metric"};
  for (const LimitKind& kind : limit_kinds()) keys.push_back(kind.key);
  return keys;
}

void read_operations(const Value& table, Rule& rule) {
  constexpr std::array allowed{Operation::launch, Operation::readback, Operation::copy, Operation::file};
  for (const Value& item : table["operation"].items()) {
    const std::string name = item.text();
    const auto operation = std::ranges::find(allowed, name, [](Operation one) { return to_string(one); });
    if (operation == allowed.end()) item.must(R"(be "launch", "readback", "copy" or "file")");
    for (const char* key : {"kernel", "parameter", "parameter_offset"}) {
      if (*operation != Operation::launch && table[key])
        table[key].must(fmt::format("not be given for a {}", name));
    }
    for (const char* key : {"resource", "variable"}) {
      if (*operation == Operation::file && table[key]) table[key].must("not be given for a file");
    }
    if (*operation != Operation::file && table["file"])
      table["file"].must(fmt::format("not be given for a {}", name));
    rule.operations.push_back(*operation);
  }
  const auto is_copy = [](Operation one) { return one == Operation::readback || one == Operation::copy; };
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
  if (const Value value = table["parameter"]) rule.parameter = value.integer(0, limits::parameter_bytes);
  if (const Value value = table["parameter_offset"]) {
    rule.parameter_offset = value.integer(0, limits::parameter_bytes);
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
  const bool of_launches =
      !rule.kernels.empty() || std::ranges::count(rule.operations, Operation::launch) != 0;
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

PythonLimit read_python_limit(const Value& table) {
  table.expect_table({"function", "min", "max"}, R"({ function = "metrics.py:hue_error", max = 0.01 })");
  const std::string name = table.required("function").text();
  const size_t colon = name.rfind(".py:");
  if (colon == std::string::npos || name.ends_with(':'))
    table["function"].must(R"(name a file and a function in it, as in "metrics.py:hue_error")");
  PythonLimit limit{.file = name.substr(0, colon + 3), .function = name.substr(colon + 4)};
  if (const Value value = table["min"]) limit.min = value.number(-DBL_MAX, DBL_MAX);
  if (const Value value = table["max"]) limit.max = value.number(-DBL_MAX, DBL_MAX);
  if (!limit.min && !limit.max) table.must("have 'min' or 'max'");
  if (limit.min && limit.max && *limit.min > *limit.max) table["min"].must("not be over 'max'");
  return limit;
}

void read_limits(const Value& table, Rule& rule) {
  if (const Value value = table["peak"]; value && value.node->is_string()) {
    if (value.text() != "largest") value.must(R"(be a number, or "largest")");
    rule.peak_is_largest = true;
  } else if (value) {
    rule.peak = value.number(DBL_MIN, DBL_MAX);
  }
  for (const LimitKind& kind : limit_kinds()) {
    const Value value = table[kind.key];
    if (!value) continue;
    if (kind.key == "max_steps") value.integer(0, static_cast<int64_t>(kind.highest));
    rule.limits.push_back(
        {static_cast<size_t>(&kind - limit_kinds().data()), value.number(kind.lowest, kind.highest)});
  }
  for (const Value& item : table["outliers"].items()) rule.outliers.push_back(read_outliers(item));
  for (const Value& item : table["metric"].items()) rule.python_limits.push_back(read_python_limit(item));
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
  Policy policy{file};
  read_toml(text, file, [&](const toml::table& table) { policy.rules = read_rules(table); });
  for (Rule& rule : policy.rules) {
    for (PythonLimit& limit : rule.python_limits)
      limit.file = resolve_typed_path(std::filesystem::path(file).parent_path(), limit.file.string());
  }
  return policy;
}

Policy load_policy(const std::filesystem::path& path) {
  Policy policy = parse_policy(read_text_file(path), path.string());
  load_python_metrics(policy);
  return policy;
}

}  // namespace lockstep::compare
