#include "replay/check/targets.h"

#include <algorithm>

#include "replay/memory/boxes.h"
#include "trace/describe.h"
#include "trace/outline.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

using Pointers = std::map<trace::ResourceId, std::vector<compare::ParameterPointer>>;

/// Every word of the parameter block whose value is an address or a handle.
Pointers pointers_of(const trace::Launch& launch, const trace::State& state) {
  const std::vector<trace::Parameter>& parameters = state.kernel(launch.kernel).parameters;
  Pointers pointers;
  uint32_t index = 0;
  for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch.parameters.size(); offset += 4) {
    while (index + 1 < parameters.size() && parameters[index + 1].offset <= offset) ++index;
    if (const std::optional<Pointee> pointee = locate(load<uint64_t>(&launch.parameters[offset]), state))
      pointers[pointee->resource->id].push_back({index, offset, pointee->offset});
  }
  return pointers;
}

void narrow_to_readback(const trace::Copy& readback, compare::Target& target) {
  target.size = readback.extent.bytes();
  if (!target.layout) return;
  image::Layout& layout = *target.layout;
  target.origin = compare::PixelGrid{layout.pixel_bytes(), layout.row_bytes(), layout.height}.pixel_at(
      readback.from.offset);
  layout.width = readback.extent.width / layout.pixel_bytes();
  layout.height = readback.extent.height;
  layout.depth = readback.extent.depth;
  if (layout.bytes() != target.size) target.layout.reset();
}

compare::Target without_pointers(const trace::Step& step, trace::ResourceId id, const trace::State& state) {
  const trace::Resource& resource = state.live(id).resource;
  compare::Target target{.operation = compare::operation_of(step),
                         .frame = step.frame,
                         .resource = id,
                         .variable = resource.name,
                         .label = describe(resource),
                         .size = resource.size,
                         .step = step.number};
  target.layout = start_of(resource).layout;
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation))
    target.kernel = state.kernel(launch->kernel).name;
  return target;
}

}  // namespace

compare::Target target_of(const trace::Step& step, trace::ResourceId id, const trace::State& state) {
  compare::Target target = without_pointers(step, id, state);
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation))
    target.pointers = pointers_of(*launch, state)[id];
  if (target.operation == compare::Operation::readback)
    target.operation = compare::Operation::copy;  // Of the resource, not of what was received.
  return target;
}

std::vector<compare::Target> targets_of(const trace::Step& step, const trace::State& state,
                                        trace::Goldens goldens) {
  const bool is_readback = trace::is_readback(step.operation);
  if (goldens == trace::Goldens::readbacks && !is_readback) return {};
  std::vector<compare::Target> targets;
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    Pointers pointers = pointers_of(*launch, state);
    std::set<trace::ResourceId> changed;
    for (const trace::PageChange& change : step.changes) changed.insert(change.resource);
    for (const trace::ResourceId id : changed) pointers.try_emplace(id);
    for (auto& [id, into] : pointers) {
      targets.emplace_back(without_pointers(step, id, state)).pointers = std::move(into);
      targets.back().is_input = !changed.contains(id);
    }
  } else if (const auto* copy = std::get_if<trace::Copy>(&step.operation); copy && !copy->from.on_host()) {
    targets.push_back(without_pointers(step, is_readback ? copy->from.resource : copy->to.resource, state));
    targets.back().source_offset = copy->from.offset;
    if (is_readback) narrow_to_readback(*copy, targets.back());
  }
  return targets;
}

compare::Usage rules_used(const compare::Policy& policy, const trace::Reader& reader,
                          const trace::Checkpoint& likely) {
  compare::Usage used;
  if (policy.rules.empty()) return used;
  trace::State state;
  uint64_t last_step = UINT64_MAX;
  const auto search = [&](const trace::Event& event) {
    state.apply(event);
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr) return true;
    for (const compare::Target& target : targets_of(*step, state, reader.header().goldens))
      used.add(match_rules(policy, target), target);
    return !used.covers(policy) && step->number < last_step;
  };
  if (!likely.is_start() && reader.header().outline.empty()) {
    // As far as the next checkpoint, since a rule may as well be for the first steps alone.
    for (const auto& [offset, position] : reader.index().checkpoints) {
      if (position.last_step > likely.position.last_step) last_step = std::min(last_step, position.last_step);
    }
    for_each_event_from(reader, likely, search);
    state = {};
    last_step = UINT64_MAX;
  }
  if (!used.covers(policy)) trace::for_each_outlined_event(reader, search);
  return used;
}

}  // namespace lockstep::replay
