#include "tools/gate/suite.h"

#include <algorithm>
#include <set>

#include "base/joined.h"
#include "base/overloaded.h"
#include "base/text_file.h"
#include "compare/policy/toml_value.h"
#include "engine/table.h"

namespace lockstep::gate {
namespace {

namespace fs = std::filesystem;
using compare::Mistake;
using compare::Value;

std::vector<std::string_view> run_keys() {
  std::vector<std::string_view> keys{"name", "trace", "policy"};
  replay::Options unused;
  for (const replay::DeclaredOption& option : declare_options(unused)) {
    if (option.in_suites) keys.push_back(option.key);
  }
  keys.insert(keys.end(),
              {"known_failure", "allow_other_goldens", "error_margin", "time_margin", "time_floor"});
  return keys;
}

/// A run's table over the suite's defaults.
struct Entry {
  Value table;
  Value defaults;
  fs::path folder;

  Value operator[](std::string_view key) const {
    return table[key] || !defaults ? table[key] : defaults[key];
  }
  bool flag(std::string_view key) const { return (*this)[key] && (*this)[key].flag(); }
  std::string text(std::string_view key) const { return (*this)[key] ? (*this)[key].text() : ""; }
  double number(std::string_view key, double lowest, double otherwise) const {
    return (*this)[key] ? (*this)[key].number(lowest, 1e6) : otherwise;
  }
  fs::path path(const Value& value) const { return value ? value.path(folder) : fs::path(); }

  /// One absent value if the key is not there.
  std::vector<Value> each(std::string_view key) const {
    return (*this)[key] ? (*this)[key].items() : std::vector<Value>(1);
  }
};

void read_option(const replay::DeclaredOption& option, const Value& value, const Entry& entry) {
  if (!option.choices.empty() && std::ranges::count(option.choices, value.text()) == 0)
    value.must("be one of " + joined(option.choices, ", "));
  std::visit(
      Overloaded{[&](bool* field) { *field = value.flag(); },
                 [&](std::optional<bool>* field) { *field = value.flag(); },
                 [&](uint32_t* field) { *field = value.integer(1, replay::DeclaredOption::highest_count); },
                 [&](std::string* field) { *field = value.text(); },
                 [&](fs::path* field) { *field = entry.path(value); },
                 [&](Range* field) { *field = value.range(); },
                 [&](std::chrono::milliseconds* field) {
                   *field = std::chrono::milliseconds(static_cast<int64_t>(1000 * value.number(0.001, 1e6)));
                 },
                 [&](std::optional<compare::Mode>* field) {
                   if (value.text() != "isolated" && value.text() != "chained")
                     value.must(R"(be "isolated" or "chained")");
                   *field = value.text() == "chained" ? compare::Mode::chained : compare::Mode::isolated;
                 },
                 [&](std::vector<std::string>* field) {
                   for (const Value& item : value.items()) field->push_back(item.text());
                 },
                 [&](std::optional<replay::KernelNames>* field) {
                   field->emplace();
                   for (const Value& name : value.items()) (*field)->insert(name.text());
                 }},
      option.field);
}

/// A run may list engines and modes; `engine` and `mode` are one of each.
SuiteRun read_settings(const Entry& entry, const Value& engine, const Value& mode) {
  SuiteRun run{.known_failure = entry.text("known_failure"),
               .allow_other_goldens = entry.flag("allow_other_goldens")};
  replay::Options& options = run.options;
  for (const replay::DeclaredOption& option : declare_options(options)) {
    // So that `cpu` can be in a list of engines whose others need a library.
    if (option.key == "library" && engine::traits(options.engine).library == engine::Traits::Library::refused)
      continue;
    const Value value = option.key == "engine" ? engine : option.key == "mode" ? mode : entry[option.key];
    if (value) read_option(option, value, entry);
  }
  // A bare name is the loader's to find.
  if (options.library.find_first_of("/\\") != std::string::npos)
    options.library = entry.path(entry["library"]).string();
  // A CPU is shared with whatever else the runner does.
  run.margins = {entry.number("error_margin", 0, Margins().error),
                 entry.number("time_margin", 0, Margins().time),
                 entry.number("time_floor", 0, engine::traits(options.engine).interprets ? 0.25 : 20e-6)};
  return run;
}

void add_runs(const Entry& entry, std::vector<SuiteRun>& runs, std::set<std::string>& names) {
  for (const char* key : {"trace", "engine"}) {
    if (!entry[key]) entry.table.must(fmt::format("have '{}'", key));
  }
  const std::vector<Value> traces = entry.each("trace");
  const std::vector<Value> policies = entry.each("policy");
  if (runs.size() +
          traces.size() * policies.size() * entry.each("engine").size() * entry.each("mode").size() >
      limits::suite_runs) {
    entry.table.must(fmt::format("not bring the suite to more than {} runs", limits::suite_runs));
  }
  for (const Value& trace : traces) {
    for (const Value& engine : entry.each("engine")) {
      for (const Value& mode : entry.each("mode")) {
        for (const Value& policy : policies) {
          SuiteRun run = read_settings(entry, engine, mode);
          run.trace = entry.path(trace);
          run.policy = entry.path(policy);
          run.name = entry.text("name");
          if (run.name.empty() || traces.size() > 1)
            run.name += (run.name.empty() ? "" : "/") + run.trace.stem().string();
          run.name += "/" + run.options.engine + (mode ? "/" + mode.text() : "");
          if (policies.size() > 1) run.name += "/" + run.policy.stem().string();
          if (!names.insert(run.name).second)
            throw Mistake(entry.table.node->source(),
                          fmt::format("two runs are called '{}'; give one a 'name'", run.name));
          runs.push_back(std::move(run));
        }
      }
    }
  }
}

}  // namespace

std::vector<std::string> Suite::inputs() const {
  std::vector<std::string> paths{file.string()};
  for (const SuiteRun& run : runs)
    paths.insert(paths.end(),
                 {run.trace.string(), run.policy.string(), run.options.native.string(), run.options.library});
  return paths;
}

Suite load_suite(const fs::path& file) {
  Suite suite{file, read_text_file(file)};
  compare::read_toml(suite.text, file.string(), [&](const toml::table& table) {
    compare::allow_keys(table, {"run", "defaults"});
    const Value root{&table, "the suite"};
    if (root["defaults"]) root["defaults"].expect_table(run_keys(), "[defaults]");
    std::set<std::string> names;
    for (const Value& run : root["run"].items()) {
      run.expect_table(run_keys(), "[[run]]");
      add_runs({run, root["defaults"], file.parent_path()}, suite.runs, names);
    }
  });
  if (suite.runs.empty()) fail("{}:1: the suite has no [[run]]", file.string());
  return suite;
}

}  // namespace lockstep::gate
