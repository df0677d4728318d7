#include "tools/diff/counterparts.h"

#include <fmt/core.h>

#include "trace/describe.h"

namespace lockstep::tools {
namespace {

bool are_alike(const trace::Resource& first, const trace::Resource& second) {
  const auto traits = [](const trace::Resource& resource) {
    // Not every trace has the width of a pitched buffer.
    const trace::ArrayShape shape =
        resource.kind == trace::ResourceKind::array ? resource.shape : trace::ArrayShape();
    return std::tuple(resource.kind, resource.size, resource.pitch, shape.format, shape.width, shape.height,
                      shape.depth);
  };
  return traits(first) == traits(second);
}

}  // namespace

void Counterparts::note(Side side, const trace::Event& event) {
  if (const auto* resource = std::get_if<trace::Resource>(&event)) add(side, *resource);
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) {
    std::erase_if(unpaired_variables_[side],
                  [&](const auto& entry) { return entry.second.id == destroy->id; });
  }
  const auto* object = std::get_if<trace::Object>(&event);
  if (object == nullptr) return;
  unpaired_handles_[side].push_back(object->handle);
  if (unpaired_handles_[1 - side].empty()) return;
  relocation_.add_handle(unpaired_handles_[golden].front(), unpaired_handles_[actual].front());
  for (auto& handles : unpaired_handles_) handles.pop_front();
}

void Counterparts::add(Side side, const trace::Resource& resource) {
  trace::Resource other;
  if (resource.kind == trace::ResourceKind::variable) {
    auto& candidates = unpaired_variables_[1 - side];
    const auto found = candidates.lower_bound(resource.name);
    if (found == candidates.end() || found->first != resource.name) {
      unpaired_variables_[side].emplace(resource.name, resource);
      return;
    }
    other = std::move(candidates.extract(found).mapped());
  } else {
    auto& candidates = unpaired_resources_[1 - side];
    if (candidates.empty()) return unpaired_resources_[side].push_back(resource);
    other = std::move(candidates.front());
    candidates.pop_front();
  }
  pair(side == golden ? resource : other, side == golden ? other : resource);
}

void Counterparts::pair(const trace::Resource& first, const trace::Resource& second) {
  if (!are_alike(first, second)) {
    // Two builds may each have a variable of their own under one name, which no step need touch.
    if (conflict_.empty() && first.kind != trace::ResourceKind::variable)
      conflict_ = fmt::format("one run creates {}, the other {}", describe(first), describe(second));
    return;
  }
  paired_[golden][first.id] = second.id;
  paired_[actual][second.id] = first.id;
  if (first.kind == trace::ResourceKind::array) return;
  auto after = ranges_.lower_bound(first.address + first.size);
  while (after != ranges_.begin() && std::prev(after)->second > first.address) {
    relocation_.remove_range(std::prev(after)->first);
    ranges_.erase(std::prev(after));
  }
  ranges_[first.address] = first.address + first.size;
  relocation_.add_range(first.address, first.size, second.address);
}

trace::ResourceId Counterparts::of(Side side, trace::ResourceId id) const {
  const auto found = paired_[side].find(id);
  return found == paired_[side].end() ? 0 : found->second;
}

}  // namespace lockstep::tools
