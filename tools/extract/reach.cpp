#include "tools/extract/reach.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "replay/memory/boxes.h"
#include "replay/module_facts.h"
#include "trace/seek.h"

namespace lockstep::tools {

using trace::page_size;
using trace::ResourceId;

class Reach::Finder {
 public:
  Finder(const trace::Reader& reader, bool all_memory)
      : reader_(reader),
        // Without the goldens of steps, nothing shows the pointers that they store.
        all_memory_(all_memory || reader.header().goldens != trace::Goldens::steps),
        facts_(reader, state_) {}

  Reach run(const Range& steps) {
    for_each_event_from(reader_, checkpoint_before(reader_, steps.first), [&](const trace::Event& event) {
      const auto* step = std::get_if<trace::Step>(&event);
      if (step != nullptr && steps.contains(step->number)) {
        state_.validate(event);
        add_step(*step);
      }
      state_.apply(event);
      return step == nullptr || step->number < steps.last;
    });
    return std::move(reach_);
  }

 private:
  using Ids = std::set<ResourceId>;

  /// Of a page: the words that may be pointers, and the halves of those that lie across its edges.
  struct Words {
    std::vector<uint64_t> inside;
    uint32_t first_half = 0;
    uint32_t last_half = 0;
  };

  void add_step(const trace::Step& step) {
    if (const auto* launch = std::get_if<trace::Launch>(&step.operation)) {
      for (const ResourceId id : reached_by(*launch, step)) add_whole(id);
    } else if (const auto* copy = std::get_if<trace::Copy>(&step.operation)) {
      add_box(copy->from, copy->extent);
      add_box(copy->to, copy->extent);
      // A rule may measure all of a copy's target.
      if (!copy->from.on_host() && !copy->to.on_host()) add_whole(copy->to.resource);
    } else if (const auto* fill = std::get_if<trace::Fill>(&step.operation)) {
      add_box(fill->to, fill->extent);
    }
    for (const trace::PageChange& change : step.changes)
      reach_.add_pages(use(change.resource), change.page, change.page + uint64_t{1});
  }

  /// A variable exists only with its module.
  Key use(ResourceId id) {
    const trace::Resource& resource = state_.live(id).resource;
    if (resource.kind == trace::ResourceKind::variable) reach_.modules_.insert(resource.module);
    return key_of(resource);
  }

  void add_whole(ResourceId id) { reach_.add_pages(use(id), 0, UINT64_MAX); }

  void add_box(const trace::Place& place, const trace::Extent& extent) {
    if (place.on_host()) return;
    const Key key = use(place.resource);
    if (extent.bytes() == 0) return;
    reach_.add_pages(key, place.offset / page_size, trace::page_count(replay::end_of(place, extent)));
  }

  Ids reached_by(const trace::Launch& launch, const trace::Step& step) {
    const trace::Kernel& kernel = state_.kernel(launch.kernel);
    reach_.modules_.insert(kernel.module);
    if (all_memory_) return everything();
    const module::KernelUse* use = facts_.of_kernel(kernel);
    const std::vector<ResourceId>& variables = state_.variables_of(kernel.module);
    Ids reached(variables.begin(), variables.end());
    for (const trace::PageChange& change : step.changes) reached.insert(change.resource);
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch.parameters.size(); offset += 4) {
      const auto word = load<uint64_t>(&launch.parameters[offset]);
      const std::vector<ResourceId> named = named_by(word);
      reached.insert(named.begin(), named.end());
      // A pointer that the kernel brings into range by itself could lead anywhere.
      if (named.empty() && use != nullptr && replay::looks_like_address(word) &&
          use->words.contains(offset) && use->words.at(offset).address) {
        return everything();
      }
    }
    if (use == nullptr || use->uses_loaded_handles) add_untagged_objects(reached);
    if (use == nullptr || use->follows_loaded_pointers || use->uses_loaded_handles) follow_pointers(reached);
    return reached;
  }

  Ids everything() const {
    Ids all;
    for (const auto& entry : state_.resources()) all.insert(entry.first);
    return all;
  }

  /// A pointer may be one past the end of a resource, and the start of the next.
  std::vector<ResourceId> named_by(uint64_t word) const {
    std::vector<ResourceId> named;
    const auto object = state_.objects().find(word);
    if (object != state_.objects().end() && state_.resources().contains(object->second.resource))
      named.push_back(object->second.resource);
    for (const uint64_t address : {word, word - 1}) {
      if (const trace::Resource* resource = state_.resource_at(address)) named.push_back(resource->id);
    }
    return named;
  }

  /// Nothing tells such a handle in memory from a small integer.
  void add_untagged_objects(Ids& reached) const {
    for (const auto& [handle, object] : state_.objects()) {
      if (!trace::is_tagged(handle) && state_.resources().contains(object.resource))
        reached.insert(object.resource);
    }
  }

  void follow_pointers(Ids& reached) {
    std::vector<ResourceId> waiting(reached.begin(), reached.end());
    const auto follow = [&](uint64_t word) {
      for (const ResourceId id : named_by(word)) {
        if (reached.insert(id).second) waiting.push_back(id);
      }
    };
    while (!waiting.empty()) {
      const trace::LiveResource& live = state_.live(waiting.back());
      waiting.pop_back();
      if (live.resource.kind == trace::ResourceKind::array) continue;
      for (const auto& [index, hash] : live.pages) {
        const Words& words = words_of(hash);
        for (const uint64_t word : words.inside) follow(word);
        if (index != 0) follow(uint64_t{words.first_half} << 32 | words_of(live.page(index - 1)).last_half);
      }
    }
  }

  const Words& words_of(const Hash& hash) {
    const auto [entry, is_new] = words_.try_emplace(hash);
    Words& words = entry->second;
    if (!is_new) return words;
    std::array<uint8_t, page_size> page;
    reader_.read_page(hash, page);
    words.first_half = load<uint32_t>(page.data());
    words.last_half = load<uint32_t>(&page[page_size - sizeof(uint32_t)]);
    for (size_t at = 0; at + sizeof(uint64_t) <= page_size; at += 4) {
      const auto word = load<uint64_t>(&page[at]);
      if (replay::looks_like_address(word) || trace::is_tagged(word)) words.inside.push_back(word);
    }
    std::ranges::sort(words.inside);
    words.inside.erase(std::unique(words.inside.begin(), words.inside.end()), words.inside.end());
    return words;
  }

  const trace::Reader& reader_;
  bool all_memory_;
  trace::State state_;
  replay::ModuleFacts facts_;
  std::unordered_map<Hash, Words> words_;
  Reach reach_;
};

Reach Reach::of(const trace::Reader& reader, const Range& steps, bool all_memory) {
  return Finder(reader, all_memory).run(steps);
}

Reach::Key Reach::key_of(const trace::Resource& resource) {
  if (resource.allocation != 0) return {resource.allocation, 0};
  return {0, resource.id - (resource.level ? resource.level->index : 0)};
}

void Reach::add_pages(const Key& key, uint64_t first, uint64_t end) {
  std::map<uint64_t, uint64_t>& runs = runs_[key];
  const auto after = runs.upper_bound(end);
  while (after != runs.begin() && std::prev(after)->second >= first) {
    const auto touching = runs.extract(std::prev(after));
    first = std::min(first, touching.key());
    end = std::max(end, touching.mapped());
  }
  runs.emplace(first, end);
}

bool Reach::has_page(const trace::Resource& resource, uint32_t page) const {
  const auto runs = runs_.find(key_of(resource));
  if (runs == runs_.end()) return false;
  const auto after = runs->second.upper_bound(page);
  return after != runs->second.begin() && page < std::prev(after)->second;
}

}  // namespace lockstep::tools
