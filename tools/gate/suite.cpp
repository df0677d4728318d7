#include "tools/gate/suite.h"

#include <algorithm>
#include <set>

#include "base/joined.h"
#include "base/text_file.h"
#include "compare/policy/toml_value.h"
#include "engine/names.h"

namespace lockstep::gate {
namespace {

namespace fs = std::filesystem;
using compare::Mistake;
using compare::Value;

const std::vector<std::string_view> run_keys{"name",
                                             "trace",
                                             "engine",
                                             "policy",
                                             "mode",
                                             "library",
                                             "native",
                                             "native_target",
                                             "native_fp8",
                                             "native_accuracy",
                                             "allow_gfx_override",
                                             "kernel",
                                             "steps",
                                             "frames",
                                             "relocate",
                                             "repeat",
                                             "poison",
                                             "time_limit",
                                             "known_failure",
                                             "allow_other_goldens",
                                             "error_margin",
                                             "time_margin",
                                             "time_floor"};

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
  Range range(std::string_view key) const { return (*this)[key] ? (*this)[key].range() : Range(); }
  double number(std::string_view key, double lowest, double otherwise) const {
    return (*this)[key] ? (*this)[key].number(lowest, 1e6) : otherwise;
  }
  fs::path path(const Value& value) const { return value ? value.path(folder) : fs::path(); }

  /// One absent value if the key is not there.
  std::vector<Value> each(std::string_view key) const {
    return (*this)[key] ? (*this)[key].items() : std::vector<Value>(1);
  }
};

SuiteRun read_settings(const Entry& entry, const Value& engine, const Value& mode) {
  SuiteRun run{.known_failure = entry.text("known_failure"),
               .allow_other_goldens = entry.flag("allow_other_goldens")};
  replay::Options& options = run.options;
  options.engine = engine.text();
  if (std::ranges::count(engine::names, options.engine) == 0)
    engine.must("be one of " + joined(engine::names, ", "));
  if (mode) {
    if (mode.text() != "isolated" && mode.text() != "chained") mode.must(R"(be "isolated" or "chained")");
    options.mode = mode.text() == "chained" ? compare::Mode::chained : compare::Mode::isolated;
  }
  // A bare name is the loader's to find, and `cpu` in a list of engines loads nothing.
  const std::string library = options.engine == "cpu" ? "" : entry.text("library");
  options.library =
      library.find_first_of("/\\") == std::string::npos ? library : entry.path(entry["library"]).string();
  options.selection = {entry.range("steps"), entry.range("frames"), entry.text("kernel")};
  options.native = entry.path(entry["native"]);
  options.require_native = !options.native.empty();
  options.native_target = entry.text("native_target");
  options.native_fp8 = entry.flag("native_fp8");
  options.native_accuracy = entry.flag("native_accuracy");
  options.allow_gfx_override = entry.flag("allow_gfx_override");
  options.relocate = entry.flag("relocate");
  options.poison = entry.flag("poison");
  if (entry["repeat"]) options.repeat = entry["repeat"].integer(1, 100000);
  options.time_limit =
      std::chrono::milliseconds(static_cast<int64_t>(1000 * entry.number("time_limit", 0.001, 60)));
  // A CPU is shared with whatever else the runner does.
  run.margins = {entry.number("error_margin", 0, Margins().error),
                 entry.number("time_margin", 0, Margins().time),
                 entry.number("time_floor", 0, options.engine == "cpu" ? 0.25 : 20e-6)};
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
    if (root["defaults"]) root["defaults"].expect_table(run_keys, "[defaults]");
    std::set<std::string> names;
    for (const Value& run : root["run"].items()) {
      run.expect_table(run_keys, "[[run]]");
      add_runs({run, root["defaults"], file.parent_path()}, suite.runs, names);
    }
  });
  if (suite.runs.empty()) fail("{}:1: the suite has no [[run]]", file.string());
  return suite;
}

}  // namespace lockstep::gate
