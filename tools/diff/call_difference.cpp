#include "tools/diff/call_difference.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.h"
#include "trace/describe.h"

namespace lockstep::tools {
namespace {

std::string name_of(const StepInTrace& run) {
  const auto* launch = std::get_if<trace::Launch>(&run.step.operation);
  return launch == nullptr ? trace::operation_name(run.step.operation)
                           : demangle(run.state.kernel(launch->kernel).name);
}

std::string geometry_of(const trace::Launch& launch) {
  const auto text = [](const trace::Dim3& size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); };
  return fmt::format("grid {}, block {}, {} shared bytes{}", text(launch.grid), text(launch.block),
                     launch.shared_bytes, launch.cluster ? ", cluster " + text(*launch.cluster) : "");
}

/// The resource that a word names and the byte in it; resource 0 if it names none.
std::pair<trace::ResourceId, uint64_t> pointee_of(uint64_t word, const trace::State& state) {
  if (const auto object = state.objects().find(word);
      object != state.objects().end() && trace::is_tagged(word))
    return {object->second.resource, object->second.view ? object->second.view->offset : 0};
  const trace::Resource* resource = state.resource_at(word);
  return resource == nullptr ? std::pair(0U, uint64_t{0}) : std::pair(resource->id, word - resource->address);
}

CallDifference compare_parameter(uint32_t index, const trace::Parameter& parameter, const StepInTrace& golden,
                                 const StepInTrace& actual, const Counterparts& counterparts) {
  const auto bytes_of = [&](const StepInTrace& run) {
    return ByteView(std::get<trace::Launch>(run.step.operation).parameters)
        .subspan(parameter.offset, parameter.size);
  };
  const ByteView first = bytes_of(golden);
  const ByteView second = bytes_of(actual);
  Bytes mapped(second.begin(), second.end());
  counterparts.relocation().match_golden(mapped, first);
  bool holds_addresses = false;
  for (size_t at = 0; at + sizeof(uint64_t) <= first.size(); at += sizeof(uint64_t)) {
    const std::array words{load<uint64_t>(&first[at]), load<uint64_t>(&second[at])};
    const auto [id, offset] = pointee_of(words[0], golden.state);
    const auto other = pointee_of(words[1], actual.state);
    if (id != 0 && other.first != 0 && other != std::pair(counterparts.of(Counterparts::golden, id), offset))
      return {.certain = fmt::format("parameter {} points elsewhere, in its byte {}", index, at)};
    holds_addresses |= std::ranges::all_of(words, replay::looks_like_address);
    if (counterparts.relocation().handle(words[0]) == words[1]) store(&mapped[at], words[0]);
  }
  if (std::ranges::equal(first, mapped)) return {};
  // Any other size is a struct's, an empty one's included.
  if ((first.size() == 4 || first.size() == 8) && !holds_addresses)
    return {.certain = fmt::format("parameter {} differs", index)};
  return {.possible = fmt::format("parameter {} differs too, from its byte {} on", index,
                                  std::ranges::mismatch(first, mapped).in1 - first.begin())};
}

CallDifference compare_launches(const StepInTrace& golden, const StepInTrace& actual,
                                const Counterparts& counterparts) {
  const auto& first = std::get<trace::Launch>(golden.step.operation);
  const auto& second = std::get<trace::Launch>(actual.step.operation);
  if (geometry_of(first) != geometry_of(second))
    return {.certain = fmt::format("one run has {}, the other {}", geometry_of(first), geometry_of(second))};
  const std::vector<trace::Parameter>& layout = golden.state.kernel(first.kernel).parameters;
  if (layout != actual.state.kernel(second.kernel).parameters)
    return {.certain = "the kernel's parameters have another layout"};
  CallDifference found;
  for (uint32_t index = 0; index < layout.size() && found.certain.empty(); ++index) {
    CallDifference next = compare_parameter(index, layout[index], golden, actual, counterparts);
    if (found.possible.empty() || !next.certain.empty()) found = std::move(next);
  }
  return found;
}

bool is_same(const trace::Extent& first, const trace::Extent& second) {
  return first.width == second.width && first.height == second.height && first.depth == second.depth;
}

bool is_same(const trace::Place& first, const trace::Place& second, const Counterparts& counterparts) {
  return counterparts.of(Counterparts::golden, first.resource) == second.resource &&
         first.offset == second.offset && first.row_pitch == second.row_pitch &&
         first.slice_pitch == second.slice_pitch;
}

}  // namespace

CallDifference compare_calls(const StepInTrace& golden, const StepInTrace& actual,
                             const Counterparts& counterparts) {
  if (!counterparts.conflict().empty()) return {.certain = "before it, " + counterparts.conflict()};
  if (golden.step.operation.index() != actual.step.operation.index() || name_of(golden) != name_of(actual))
    return {.certain = fmt::format("one run has {}, the other {}", name_of(golden), name_of(actual))};
  if (std::holds_alternative<trace::Launch>(golden.step.operation))
    return compare_launches(golden, actual, counterparts);
  if (const auto* copy = std::get_if<trace::Copy>(&golden.step.operation)) {
    const auto& other = std::get<trace::Copy>(actual.step.operation);
    if (!is_same(copy->extent, other.extent) || !is_same(copy->from, other.from, counterparts) ||
        !is_same(copy->to, other.to, counterparts))
      return {.certain = "it copies another box"};
  } else if (const auto* fill = std::get_if<trace::Fill>(&golden.step.operation)) {
    const auto& other = std::get<trace::Fill>(actual.step.operation);
    if (!is_same(fill->extent, other.extent) || !is_same(fill->to, other.to, counterparts))
      return {.certain = "it fills another box"};
    if (fill->value != other.value || fill->value_size != other.value_size)
      return {.certain = "it fills with another value"};
  }
  return {};
}

}  // namespace lockstep::tools
