#include "replay/check/influence.h"

#include <algorithm>
#include <utility>

#include "replay/memory/boxes.h"
#include "trace/describe.h"

namespace lockstep::replay {

using trace::page_size;

namespace {

/// Each is read back whenever it changes.
constexpr uint64_t most_pages_copied = 256;

/// Whether no word that held anything is still as it was.
bool replaces_all(ByteView before, ByteView now) {
  for (size_t at = 0; at + sizeof(uint32_t) <= now.size(); at += sizeof(uint32_t)) {
    const auto word = load<uint32_t>(&before[at]);
    if (word != 0 && word == load<uint32_t>(&now[at])) return false;
  }
  return true;
}

}  // namespace

Influence::Influence(const trace::Reader& reader, const trace::State& state, ModuleFacts& facts,
                     engine::Engine* engine)
    : state_(state), facts_(facts), engine_(engine) {
  if (reader.header().goldens != trace::Goldens::readbacks) return;
  reader.for_each_event([&](const trace::Event& event) {
    const auto* step = std::get_if<trace::Step>(&event);
    if (step == nullptr || !trace::is_readback(step->operation)) return true;
    const auto& readback = std::get<trace::Copy>(step->operation);
    const Stretch read = hull(readback.from, readback.extent);
    tracked_[read.resource].cuts.insert({read.start, read.end});
    return true;
  });
}

Influence::Stretch Influence::hull(const trace::Place& place, const trace::Extent& extent) {
  if (place.on_host() || extent.bytes() == 0) return {};
  return {place.resource, place.offset, end_of(place, extent)};
}

void Influence::note(const trace::Event& event) {
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) tracked_.erase(destroy->id);
  const auto* resource = std::get_if<trace::Resource>(&event);
  if (resource == nullptr || nodes_.size() == 1) return;
  // A new mapping of an allocation holds what was written through the others.
  const trace::LiveResource* alias = state_.alias_of(*resource);
  if (alias == nullptr) return;
  Tracked& tracked = tracked_[resource->id];
  tracked.whole = tracked_[alias->resource.id].whole;
  for (uint64_t start = 0; start < resource->size; start += page_size) tracked.cells[start] = tracked.whole;
  for (const uint64_t cut : tracked.cuts) tracked.cells[cut] = tracked.whole;
}

Influence::NodeId Influence::add_node(uint64_t step, const Nodes& parents) {
  Node node{step};
  std::ranges::copy_if(parents, std::back_inserter(node.parents),
                       [&](NodeId parent) { return !nodes_[parent].is_vouched; });
  if (step == 0 && node.parents.size() == 1) return node.parents.front();
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

/// Calls `visit(start, end)` for each cell that the stretch touches.
template <class Visit>
void Influence::for_each_cell(const Stretch& stretch, Visit visit) {
  if (stretch.start >= stretch.end) return;
  const std::set<uint64_t>& cuts = tracked_[stretch.resource].cuts;
  const uint64_t size = state_.live(stretch.resource).resource.size;
  uint64_t start = round_down(stretch.start, page_size);
  auto next_cut = cuts.upper_bound(stretch.start);
  if (next_cut != cuts.begin()) start = std::max(start, *std::prev(next_cut));
  while (start < std::min(stretch.end, size)) {
    uint64_t end = std::min(round_down(start, page_size) + page_size, size);
    if (next_cut != cuts.end() && *next_cut <= end) end = *next_cut++;
    visit(start, end);
    start = end;
  }
}

Influence::Nodes Influence::sources_of(const Stretch& stretch) {
  Nodes sources;
  for_each_cell(stretch,
                [&](uint64_t start, uint64_t) { sources.insert(tracked_[stretch.resource].cells[start]); });
  return sources;
}

std::vector<Influence::Stretch> Influence::changed_cells(const TouchedPages& changed) {
  std::vector<Stretch> found;
  for (const auto& entry : changed) {
    const trace::ResourceId id = entry.first;
    Tracked& tracked = tracked_[id];
    for (const auto& [index, touched] : entry.second) {
      const uint64_t base = index * page_size;
      const Stretch page{id, base, std::min(base + page_size, state_.live(id).resource.size)};
      const auto cut = tracked.cuts.upper_bound(base);
      const bool is_cut = cut != tracked.cuts.end() && *cut < page.end;
      if (!is_cut && !tracked.copies.contains(index) && ++pages_met_ > most_pages_copied) {
        found.push_back(page);
        continue;
      }
      Bytes now(page.end - base);
      engine_->read(id, base, now);
      Bytes& before = tracked.copies.try_emplace(index, now.size()).first->second;
      // A new alias does not start as zeros.
      const bool knows_before = state_.live(id).resource.allocation == 0;
      for_each_cell(page, [&](uint64_t start, uint64_t end) {
        const ByteView was = ByteView(before).subspan(start - base, end - start);
        const ByteView is = ByteView(now).subspan(start - base, end - start);
        if (!std::ranges::equal(was, is))
          found.push_back({id, start, end, knows_before && replaces_all(was, is)});
      });
      before = std::move(now);
    }
  }
  return found;
}

/// Where a launch may have written what was there already, as the later rounds of a benchmark do.
std::vector<Influence::Stretch> Influence::rewritten(const module::KernelUse* use,
                                                     const std::vector<Reference>& references,
                                                     const TouchedPages& changed) const {
  const auto is_output = [&](const Reference& reference) {
    if (reference.handle) {
      const auto object = state_.objects().find(*reference.handle);
      return object != state_.objects().end() && !object->second.sampler;
    }
    if (use == nullptr || !use->words.contains(reference.offset)) return changed.empty();
    const module::WordUse& word = use->words.at(reference.offset);
    return word.written || (word.opaque && changed.empty());
  };
  std::vector<Stretch> found;
  for (const Reference& reference : references) {
    if (!changed.contains(reference.resource) && is_output(reference))
      found.push_back({reference.resource, reference.target, UINT64_MAX});
  }
  return found;
}

void Influence::follow_launch(uint64_t step, const trace::Kernel& kernel,
                              const std::vector<Reference>& references, const TouchedPages& changed) {
  const module::KernelUse* use = facts_.of_kernel(kernel);
  std::vector<Stretch> written = changed_cells(changed);
  for (const Stretch& same : rewritten(use, references, changed)) written.push_back(same);
  const bool follows_pointers = use == nullptr || use->follows_loaded_pointers || use->uses_loaded_handles;
  if (changed.empty() && (written.empty() || (follows_pointers && engine_ == nullptr)))
    placeless_.insert(add_node(step, {}));

  Nodes sources;
  if (follows_pointers) sources.insert(all_);
  for (const trace::ResourceId id : state_.variables_of(kernel.module)) {
    sources.insert(tracked_[id].whole);
    if (changed.empty()) written.push_back({id, 0, UINT64_MAX});
  }
  for (const Reference& reference : references) {
    if (use != nullptr && use->only_stores_through(reference.offset)) continue;
    const std::optional<trace::Level>& level = state_.live(reference.resource).resource.level;
    for (uint32_t nth = 0; nth < (level ? level->count - level->index : 1); ++nth)
      sources.insert(tracked_[reference.resource + nth].whole);
  }
  for (const Stretch& stretch : written) {
    if (!stretch.is_replaced) sources.merge(sources_of(stretch));
  }

  const NodeId node = add_node(step, sources);
  std::set<trace::ResourceId> resources;
  for (const Stretch& stretch : written) {
    resources.insert(stretch.resource);
    for_each_cell(stretch, [&](uint64_t start, uint64_t) { tracked_[stretch.resource].cells[start] = node; });
  }
  for (const trace::ResourceId id : resources) {
    Tracked& tracked = tracked_[id];
    // Where that is cheap, what was replaced is forgotten.
    const bool is_small = tracked.cells.size() <= most_pages_copied;
    Nodes parents{node, is_small ? node : tracked.whole};
    for (auto cell = tracked.cells.begin(); is_small && cell != tracked.cells.end(); ++cell)
      parents.insert(cell->second);
    tracked.whole = add_node(0, parents);
  }
  all_ = add_node(0, {all_, node});
}

void Influence::follow_transfer(NodeId node, const trace::Place& to, const trace::Extent& extent) {
  Stretch target = hull(to, extent);
  if (target.resource == 0) return;
  const bool is_solid = target.end - target.start == extent.bytes();
  const trace::Resource& resource = state_.live(to.resource).resource;
  for (const trace::ResourceId id :
       resource.allocation == 0 ? std::vector{to.resource} : state_.allocations().at(resource.allocation)) {
    target.resource = id;
    Tracked& tracked = tracked_[id];
    for_each_cell(target, [&](uint64_t start, uint64_t end) {
      const bool is_overwritten = is_solid && target.start <= start && end <= target.end;
      tracked.cells[start] = is_overwritten ? node : add_node(0, {tracked.cells[start], node});
    });
    tracked.whole = is_solid && extent.bytes() == resource.size ? node : add_node(0, {tracked.whole, node});
  }
  all_ = add_node(0, {all_, node});
}

std::vector<uint64_t> Influence::vouch(const Nodes& sources) {
  std::vector<uint64_t> steps;
  for (std::vector<NodeId> pending(sources.begin(), sources.end()); !pending.empty();) {
    Node& node = nodes_[pending.back()];
    pending.pop_back();
    if (std::exchange(node.is_vouched, true)) continue;
    if (node.step != 0) steps.push_back(node.step);
    for (const NodeId parent : std::exchange(node.parents, {})) pending.push_back(parent);
  }
  return steps;
}

std::vector<uint64_t> Influence::follow(const trace::Step& step, const std::vector<Reference>& references,
                                        const TouchedPages& changed) {
  if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
    follow_launch(step.number, state_.kernel(launch->kernel), references, changed);
    return {};
  }
  changed_cells(changed);  // So that the next launch is not credited with them.
  if (const auto* fill = std::get_if<trace::Fill>(&step.operation))
    follow_transfer(add_node(step.number, {}), fill->to, fill->extent);
  const auto* copy = std::get_if<trace::Copy>(&step.operation);
  if (copy == nullptr) return {};
  Nodes sources = sources_of(hull(copy->from, copy->extent));
  if (!copy->to.on_host()) {
    follow_transfer(add_node(step.number, sources), copy->to, copy->extent);
    return {};
  }
  sources.merge(placeless_);
  placeless_.clear();
  return vouch(sources);
}

}  // namespace lockstep::replay
