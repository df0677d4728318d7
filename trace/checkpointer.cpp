#include "trace/checkpointer.h"

#include <unordered_map>
#include <utility>

#include "base/overloaded.h"

namespace lockstep::trace {
namespace {

/// Works out which events of a history the living still need. An object may outlive its resource, and a level
/// its mipmap's first; such an owner stays, and so does the event that destroys it.
class Lineage {
 public:
  explicit Lineage(const std::vector<Event>& history) : nodes_(history.size()) {
    for (; at_ < history.size(); ++at_) std::visit([&](const auto& event) { link(event); }, history[at_]);
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      node->kept |= !node->ended && !node->follows;
      if (!node->kept) continue;
      for (const size_t owner : node->owners) nodes_[owner].kept = true;
    }
  }

  bool keeps(size_t at) const { return nodes_[nodes_[at].follows.value_or(at)].kept; }

 private:
  struct Node {
    std::vector<size_t> owners;
    std::optional<size_t> follows;  ///< It stays if that one does.
    bool ended = false;
    bool kept = false;
  };
  using Places = std::unordered_map<uint64_t, size_t>;

  void link(const Module& loaded) { modules_[loaded.id] = at_; }
  void link(const UnloadModule& unload) { end(modules_.at(unload.id)); }
  void link(const Kernel& kernel) { nodes_[at_].follows = modules_.at(kernel.module); }
  void link(const DestroyResource& destroy) { end(resources_.at(destroy.id)); }
  void link(const DestroyObject& destroy) { end(objects_.at(destroy.handle)); }
  void link(const Contents& initial) { nodes_[at_].follows = resources_.at(initial.pages.front().resource); }
  void link(const Step&) {}
  void link(const BlindSpot&) {}

  void link(const Resource& resource) {
    resources_[resource.id] = at_;
    if (resource.kind == ResourceKind::variable) nodes_[at_].owners.push_back(modules_.at(resource.module));
    if (!resource.level) return;
    levels_[resource.id] = resource.level->count;
    nodes_[at_].owners.push_back(resources_.at(resource.id - resource.level->index));
  }

  void link(const Object& object) {
    objects_[object.handle] = at_;
    for (uint32_t level = 0; level < (object.mipmapped ? levels_.at(object.resource) : 1); ++level)
      nodes_[at_].owners.push_back(resources_.at(object.resource + level));
  }

  void end(size_t creation) {
    nodes_[creation].ended = true;
    nodes_[at_].follows = creation;
  }

  std::vector<Node> nodes_;
  size_t at_ = 0;
  Places modules_;
  Places resources_;
  Places objects_;
  std::unordered_map<ResourceId, uint32_t> levels_;
};

}  // namespace

void Checkpointer::take(const Event& event) {
  state_.apply(event);
  census_.take(event);
  std::visit(
      Overloaded{
          [&](const Step& step) {
            new_variables_.clear();
            take_masks(step.unwritten);
          },
          [&](const Contents& contents) { take_contents(contents); },
          [&](const Resource& resource) {
            if (resource.kind == ResourceKind::variable) new_variables_.insert(resource.id);
            history_.push_back(event);
          },
          [&](const DestroyResource& destroy) {
            new_variables_.erase(destroy.id);
            masks_.erase(masks_.lower_bound({destroy.id, 0}), masks_.upper_bound({destroy.id, UINT32_MAX}));
            history_.push_back(event);
          },
          [&](const BlindSpot&) {
            if (!std::exchange(has_blind_spot_, true)) history_.push_back(event);
          },
          [&](const auto&) { history_.push_back(event); },
      },
      event);
  if (history_.size() > 2 * history_kept_ + 1024) prune_history();
}

void Checkpointer::take_masks(const std::vector<PageChange>& masks) {
  for (const auto& [id, page, hash] : masks) {
    if (hash == zero_page()) {
      masks_.erase({id, page});
    } else {
      masks_[{id, page}] = hash;
    }
  }
}

/// Initial values are kept, since replay learns the addresses of device functions from them.
void Checkpointer::take_contents(const Contents& contents) {
  take_masks(contents.unwritten);
  std::map<ResourceId, Contents> initial;
  for (const PageChange& change : contents.pages) {
    if (new_variables_.contains(change.resource)) initial[change.resource].pages.push_back(change);
  }
  for (auto& [id, values] : initial) {
    new_variables_.erase(id);
    history_.emplace_back(std::move(values));
  }
}

void Checkpointer::prune_history() {
  const Lineage lineage(history_);
  std::vector<Event> kept;
  for (size_t at = 0; at < history_.size(); ++at) {
    if (lineage.keeps(at)) kept.push_back(std::move(history_[at]));
  }
  history_ = std::move(kept);
  history_kept_ = history_.size();
}

Checkpoint Checkpointer::make(std::span<const EventChunk> chunks) {
  prune_history();
  const Census& census = census_.census();
  Checkpoint checkpoint{.position = {.event_chunks = chunks.size(),
                                     .steps = census.totals.steps,
                                     .last_step = census.steps.last,
                                     .highest_frame = census.frames.last},
                        .census = census,
                        .events = history_};
  for (const EventChunk& chunk : chunks) checkpoint.steps_before.push_back(chunk.steps_before);

  // Every variable is written to before it gets its present values, which are then not taken for initial.
  Contents cleared;
  Contents present;
  for (const Event& event : history_) {
    const auto* initial = std::get_if<Contents>(&event);
    if (initial == nullptr) continue;
    for (const auto& [id, page, hash] : initial->pages) {
      const auto live = state_.resources().find(id);
      if (live != state_.resources().end() && page < page_count(live->second.resource.size))
        cleared.pages.push_back({id, page, zero_page()});
    }
  }
  for (const auto& [id, live] : state_.resources()) {
    if (live.resource.kind == ResourceKind::variable) cleared.pages.push_back({id, 0, zero_page()});
    for (const auto& [page, hash] : live.pages) present.pages.push_back({id, page, hash});
  }
  for (const auto& [page, hash] : masks_) present.unwritten.push_back({page.first, page.second, hash});
  checkpoint.events.emplace_back(std::move(cleared));
  checkpoint.events.emplace_back(std::move(present));
  return checkpoint;
}

}  // namespace lockstep::trace
