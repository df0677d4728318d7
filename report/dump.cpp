#include "report/dump.h"

#include <fmt/core.h>

#include "base/names.h"
#include "report/json_value.h"
#include "trace/describe.h"

namespace lockstep::report {
namespace {

using tools::Argument;

std::string describe(const Argument& argument) {
  return fmt::format("+{} {} {}", argument.field.offset, argument.pointer ? "→" : "=", argument.text);
}

std::string line_with(const trace::Step& step, const trace::State& state, const std::string& parameters,
                      const ShortNames& names) {
  std::optional<trace::LaunchWords> words;
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation))
    words = {names(state.kernel(launch->kernel).name), parameters};
  return printable(trace::describe(step, state, words)) + '\n';
}

Json value_of(const tools::Field& field, ByteView block) {
  const uint8_t* bytes = &block[field.offset];
  if (field.kind == tools::Field::Kind::zeros) return 0;
  if (field.kind != tools::Field::Kind::number || field.element == image::Element::u64)
    return load<uint64_t>(bytes);
  if (field.element == image::Element::i64) return load<int64_t>(bytes);
  const double value = channel_value(field.element, bytes, 0);
  return is_floating(field.element) ? number(value) : Json(static_cast<int64_t>(value));
}

Json json_of(const Argument& argument, ByteView block) {
  const auto& [field, pointer, text] = argument;
  const bool is_number = field.kind == tools::Field::Kind::number;
  return {{"offset", field.offset},
          {"size", field.size},
          {"kind", to_string(field.kind)},
          {"type", is_number ? Json(to_string(field.element)) : Json()},
          {"guessed", is_number && field.is_guess},
          {"value", value_of(field, block)},
          {"resource", pointer ? Json(pointer->resource) : Json()},
          {"resource_offset", pointer ? Json(pointer->target) : Json()},
          {"plane", pointer ? or_null(pointer->plane) : Json()},
          {"text", text}};
}

Json json_of(const trace::Launch& launch, const trace::Kernel& kernel, const Arguments& arguments) {
  const ByteView block = launch.parameters;
  Json parameters = Json::array();
  for (const auto& [offset, size] : kernel.parameters) {
    parameters.push_back({{"offset", offset},
                          {"size", size},
                          {"bytes", trace::to_hex(block.subspan(offset, size))},
                          {"fields", Json::array()}});
  }
  for (const Argument& argument : arguments)
    parameters[argument.field.parameter]["fields"].push_back(json_of(argument, block));
  const auto sides = [](const trace::Dim3& size) { return Json{size.x, size.y, size.z}; };
  return {{"kernel", kernel.name},        {"demangled", demangle(kernel.name)},
          {"module", kernel.module},      {"grid", sides(launch.grid)},
          {"block", sides(launch.block)}, {"shared_bytes", launch.shared_bytes},
          {"parameters", parameters}};
}

}  // namespace

std::string step_line(const trace::Step& step, const trace::State& state, const Arguments& arguments,
                      const ShortNames& names) {
  return line_with(step, state, '{' + joined(arguments, ", ", describe) + '}', names);
}

std::string step_lines(const trace::Step& step, const trace::State& state, const Arguments& arguments,
                       const ShortNames& names) {
  std::string text = line_with(step, state, "", names);
  std::optional<uint32_t> last;
  for (const Argument& argument : arguments) {
    const uint32_t parameter = argument.field.parameter;
    const std::string heading =
        std::exchange(last, parameter) == parameter ? "" : fmt::format("parameter {}", parameter);
    text += fmt::format("  {:<13} {}\n", heading, printable(describe(argument)));
  }
  return text;
}

void DumpJson::add(const trace::Step& step, const trace::State& state, const Arguments& arguments) {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  std::set<trace::ResourceId> changed;
  for (const trace::PageChange& change : step.changes) changed.insert(change.resource);
  const Json fields = {
      {"step", step.number},
      {"frame", step.frame},
      {"label", or_null(step.label)},
      {"operation", trace::operation_name(step.operation)},
      {"changed", changed},
      {"launch", launch != nullptr ? json_of(*launch, state.kernel(launch->kernel), arguments) : Json()}};
  steps_ +=
      (steps_.empty() ? "\n    " : ",\n    ") + fields.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string DumpJson::text(const std::string& trace, const std::string& problem) const {
  std::string all = document({{"trace", trace}, {"problem", or_null(problem)}, {"steps", Json::array()}});
  return all.insert(all.rfind(']'), steps_ + "\n  ");
}

}  // namespace lockstep::report
