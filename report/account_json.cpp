#include "report/account.h"
#include "report/json.h"
#include "report/json_value.h"

namespace lockstep::report {
namespace {

using namespace explainer;

Json json_of(const Value& value) {
  return bits_of(value);
}

Json json_of(const Range& lines) {
  return {{"first_line", lines.first}, {"last_line", lines.last}};
}

Json json_of(const Site& site) {
  return {{"block", {site.block.x, site.block.y, site.block.z}},
          {"thread", {site.thread.x, site.thread.y, site.thread.z}},
          {"instruction", or_null(site.instruction)},
          {"ptx_line", site.ptx_line},
          {"source", or_null(site.source)},
          {"guard", or_null(site.guard)},
          {"in_port", site.in_port}};
}

Json json_of(const Origin& origin) {
  return {{"resource", origin.resource == 0 ? Json() : Json(origin.resource)},
          {"byte", origin.byte ? Json(*origin.byte) : Json()},
          {"step", origin.step ? Json(*origin.step) : Json()},
          {"step_name", or_null(origin.step_name)}};
}

Json json_of(const Place& place) {
  const auto& pixel = place.pixel;
  return {{"resource", place.resource},
          {"byte", place.offset},
          {"element", to_string(place.element)},
          {"pixel", pixel ? Json{{"x", pixel->x}, {"y", pixel->y}, {"z", pixel->z}} : Json()},
          {"channel", pixel ? Json(place.channel) : Json()}};
}

Json json_of(const Reproducer& reproducer) {
  return {{"folder", reproducer.folder}, {"holds", reproducer.is_one_instruction ? "instruction" : "step"}};
}

Json json_of(const Execution& execution);
Json json_of(const Divergence& divergence);

template <class Item>
Json json_of(const std::optional<Item>& item) {
  return item ? json_of(*item) : Json();
}

template <class Item>
Json json_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

Json registers_of(const std::vector<Value>& values) {
  Json list = Json::array();
  for (const Value& value : values)
    list.push_back({{"name", value.name}, {"bits", bits_of(value)}, {"value", numbers_of(value)}});
  return list;
}

Json json_of(const Execution& execution) {
  Json fields = json_of(execution.site);
  fields["reads"] = registers_of(execution.inputs);
  fields["writes"] = registers_of(execution.results);
  fields["origin"] = json_of(execution.origin);
  return fields;
}

Json json_of(const Divergence& divergence) {
  Json fields = json_of(divergence.site);
  fields["inputs"] = json_of(divergence.inputs);
  fields["expected"] = json_of(divergence.expected);
  fields["actual"] = json_of(divergence.actual);
  fields["reads"] = registers_of(divergence.inputs);
  fields["kind"] = std::array{"wrong", "rounding", "unspecified", "unset", "race"}.at(
      static_cast<size_t>(divergence.kind));
  fields["proved"] = divergence.is_proved;
  fields["recorded"] = json_of(divergence.recorded);
  return fields;
}

}  // namespace

std::string to_json(const explainer::Result& result, const Context& context) {
  Json fields = result_fields(result, context);
  fields["explained"] = result.step == 0 ? Json()
                                         : Json{{"step", result.step},
                                                {"place", json_of(result.place)},
                                                {"golden", json_of(result.golden)},
                                                {"actual", json_of(result.actual)},
                                                {"written", result.is_written}};
  fields["writer"] = json_of(result.writer);
  fields["divergence"] = json_of(result.divergence);
  fields["turn"] = json_of(result.turn);
  fields["fault"] = json_of(result.fault);
  fields["non_finite"] = json_of(result.non_finite);
  fields["race"] = json_of(result.race);
  fields["passed_over"] = json_of(result.passed_over);
  fields["span"] = json_of(result.span);
  fields["probes"] = result.probes;
  fields["compared"] = result.compared;
  fields["reproducer"] = json_of(result.reproducer);
  fields["feeder_count"] = result.feeder_count;
  fields["feeders"] = json_of(result.feeders);
  return document(fields);
}

}  // namespace lockstep::report
