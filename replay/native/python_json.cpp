#include "replay/native/python_json.h"

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/names.h"
#include "compare/policy/python_metric.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

using Json = nlohmann::json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const trace::Dim3& size) {
  return {size.x, size.y, size.z};
}

Json json_of(const trace::Launch& launch, const trace::State& state) {
  const trace::Kernel& kernel = state.kernel(launch.kernel);
  Json parameters = Json::array();
  for (const trace::Parameter& parameter : kernel.parameters)
    parameters.push_back(Json::array({parameter.offset, parameter.size}));
  return {{"kernel", kernel.name},
          {"demangled", demangle(kernel.name)},
          {"grid", json_of(launch.grid)},
          {"block", json_of(launch.block)},
          {"shared_bytes", launch.shared_bytes},
          {"data", trace::to_hex(launch.parameters)},
          {"parameters", parameters}};
}

}  // namespace

std::string to_python(const std::optional<Pointee>& target) {
  if (!target) return "null";
  constexpr std::array kinds{"buffer", "array", "variable"};
  const trace::Resource& resource = *target->resource;
  return text_of({{"resource",
                   {{"id", resource.id},
                    {"kind", kinds.at(static_cast<size_t>(resource.kind))},
                    {"size", resource.size},
                    {"address", resource.address},
                    {"name", resource.name}}},
                  {"offset", target->offset},
                  {"layout", target->layout ? Json::parse(compare::to_python(*target->layout)) : Json()}});
}

std::string to_python(const trace::Call& call) {
  return text_of({{"name", call.name},
                  {"thread", call.thread},
                  {"time_ns", call.time_ns},
                  {"result", call.result},
                  {"arguments", call.arguments}});
}

std::string to_python(const trace::Launch& launch, const trace::State& state) {
  return text_of(json_of(launch, state));
}

std::string to_python(const trace::Step& step, const trace::State& state) {
  std::set<trace::ResourceId> changed;
  for (const trace::PageChange& change : step.changes) changed.insert(change.resource);
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  return text_of({{"number", step.number},
                  {"frame", step.frame},
                  {"operation", trace::operation_name(step.operation)},
                  {"call", step.call},
                  {"label", step.label},
                  {"changed", changed},
                  {"launch", launch != nullptr ? json_of(*launch, state) : Json()}});
}

}  // namespace lockstep::replay
