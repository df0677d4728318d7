#include "report/json_value.h"
#include "report/suite.h"

namespace lockstep::report {
namespace {

Json json_of(const std::vector<gate::Change>& changes) {
  Json list = Json::array();
  for (const gate::Change& change : changes) {
    list.push_back({{"kernel", or_null(change.kernel)},
                    {"output", or_null(change.output)},
                    {"figure", to_string(change.figure)},
                    {"accepted", number(change.accepted)},
                    {"now", number(change.now)}});
  }
  return list;
}

}  // namespace

std::string to_json(const gate::SuiteResult& suite, const Context& context, const std::string& state) {
  Json runs = Json::array();
  for (const gate::RunResult& run : suite.runs) {
    Json result = {{"schema", 1}};
    result.update(result_fields(run.result, context));
    Json unexcused = Json::array();
    for (const std::string& kernel : run.unexcused) unexcused.push_back(or_null(kernel));
    runs.push_back({{"name", run.name},
                    {"outcome", to_string(run.outcome())},
                    {"part", run.part},
                    {"parts", run.parts},
                    {"known_failure", or_null(run.known_failure)},
                    {"error", or_null(run.error)},
                    {"shortfalls", run.shortfalls},
                    {"unexcused", unexcused},
                    {"worse", json_of(run.worse)},
                    {"better", json_of(run.better)},
                    {"result", run.error.empty() ? result : Json()}});
  }
  std::string text = document({{"verdict", to_string(suite.verdict())},
                               {"suite", suite.suite},
                               {"shard", {{"index", suite.shard.index}, {"count", suite.shard.count}}},
                               {"shortfalls", suite.shortfalls},
                               {"notes", suite.notes},
                               {"runs", runs},
                               {"state", nullptr}});
  // Indented like the rest, the state would take a line for every number.
  if (!state.empty()) text.replace(text.rfind("null"), 4, state);
  return text;
}

}  // namespace lockstep::report
