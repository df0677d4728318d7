#include "capture/interposer/memory/resources.h"

#include <algorithm>

namespace lockstep::capture {

trace::ResourceId Resources::post(trace::Resource resource) {
  resource.id = ++last_id_;
  outbox_.post(std::move(resource));
  return last_id_;
}

void Resources::make_room(uint64_t address, uint64_t size) {
  const auto next = by_address_.lower_bound(address);
  if (find(cuda::CUdeviceptr{address}) || (next != by_address_.end() && next->first < address + size)) {
    fail<Unsupported>("its memory overlaps memory that the recorder knows already");
  }
  for (auto& [allocation, parked] : parked_) {
    cuda::Memory& memory = parked.memory;
    if (memory.address >= address + size || memory.address + memory.size <= address) continue;
    memory.address = std::exchange(next_spare_address_, next_spare_address_ + 2 * memory.size);
    const trace::ResourceId moved = post(
        {.size = memory.size, .address = memory.address, .memory = parked.kind, .allocation = allocation});
    outbox_.post(trace::DestroyResource{std::exchange(memory.id, moved)});
  }
}

LiveResource& Resources::add(Context& context, trace::Resource resource, cuda::CUarray array) {
  if (array == nullptr) make_room(resource.address, resource.size);
  resource.device = context.device();
  const uint32_t allocation = resource.allocation;
  LiveResource added{.memory = {.size = resource.size,
                                .address = resource.address,
                                .array = array,
                                .shape = resource.shape,
                                .is_mapping = allocation != 0},
                     .context = &context,
                     .kind = resource.memory,
                     .allocation = allocation};
  if (const auto alias = by_allocation_.find(allocation); alias != by_allocation_.end()) {
    added.pages = live_.at(alias->second).pages;
  } else if (parked_.contains(allocation)) {
    added.pages = parked_.at(allocation).pages;
  }
  added.pages.resize(trace::page_count(resource.size), trace::zero_page());

  const trace::ResourceId id = added.memory.id = post(std::move(resource));
  drop_parked(allocation);
  if (array != nullptr) {
    by_array_[array] = id;
  } else {
    by_address_[added.memory.address] = id;
  }
  if (allocation != 0) by_allocation_.emplace(allocation, id);
  if (added.is_exposed()) exposed_.insert(id);
  coverage.add(id);
  untracked_[added.is_exposed() ? 1 : 0].insert(id);
  return live_[id] = std::move(added);
}

LiveResource Resources::take_out(trace::ResourceId id) {
  if (!coverage.has(id) && !outbox_.is_blind())
    outbox_.blind_spot("memory left unswept", fmt::format("resource {} was given up before its sweep", id));
  coverage.remove(id);
  for (auto view = objects_by_resource_.lower_bound({id, 0});
       view != objects_by_resource_.end() && view->first == id;) {
    remove_object((view++)->second);
  }
  LiveResource resource = std::move(live_.at(id));
  live_.erase(id);
  if (resource.memory.array != nullptr) {
    by_array_.erase(resource.memory.array);
  } else {
    by_address_.erase(resource.memory.address);
  }
  if (resource.allocation != 0) {
    const auto [first, last] = by_allocation_.equal_range(resource.allocation);
    by_allocation_.erase(std::find_if(first, last, [&](const auto& entry) { return entry.second == id; }));
  }
  const bool exposed = exposed_.erase(id) != 0;
  if (untracked_[exposed ? 1 : 0].erase(id) == 0 && resource.context->has_fingerprinter(exposed)) {
    const ContextScope scope(*resource.context);
    resource.context->fingerprinter(exposed).untrack(id);
  }
  return resource;
}

void Resources::remove(trace::ResourceId id) {
  take_out(id);
  outbox_.post(trace::DestroyResource{id});
}

void Resources::remove_all(const Context& context) {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto& [id, resource] = *next++;
    if (resource.context == &context) remove(id);
  }
}

void Resources::park(trace::ResourceId id) {
  const uint32_t allocation = live_.at(id).allocation;
  if (by_allocation_.count(allocation) > 1) return remove(id);
  parked_[allocation] = take_out(id);
}

void Resources::drop_parked(uint32_t allocation) {
  if (const auto parked = parked_.extract(allocation))
    outbox_.post(trace::DestroyResource{parked.mapped().memory.id});
}

std::optional<cuda::Memory> Resources::find(cuda::CUdeviceptr address) const {
  const auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return std::nullopt;
  const cuda::Memory& memory = live_.at(std::prev(after)->second).memory;
  return address - memory.address < memory.size ? std::optional(memory) : std::nullopt;
}

std::optional<cuda::Memory> Resources::find(cuda::CUarray array) const {
  const auto found = by_array_.find(array);
  return found == by_array_.end() ? std::nullopt : std::optional(live_.at(found->second).memory);
}

std::optional<cuda::Memory> Resources::find_mipmap(cuda::CUmipmappedArray mipmap) const {
  const auto first =
      std::ranges::find(live_, mipmap, [](const auto& entry) { return entry.second.memory.mipmap; });
  return mipmap == nullptr || first == live_.end() ? std::nullopt : std::optional(first->second.memory);
}

ResourceIds Resources::aliases_of(trace::ResourceId id) const {
  ResourceIds ids{id};
  for (auto [next, last] = by_allocation_.equal_range(live_.at(id).allocation); next != last; ++next)
    ids.insert(next->second);
  return ids;
}

ResourceIds Resources::within(cuda::CUdeviceptr address, uint64_t size) const {
  ResourceIds ids;
  for (auto next = by_address_.lower_bound(address);
       next != by_address_.end() && next->first - address < size; ++next)
    ids.insert(next->second);
  return ids;
}

uint64_t Resources::add_object(trace::Object object, bool tag) {
  // Other drivers hand out pointers, which have no room for a tag and need none.
  if (tag && object.handle <= UINT32_MAX) {
    highest_handle_ = std::max(highest_handle_, static_cast<uint32_t>(object.handle));
    object.handle = trace::tag_handle(object.handle, ++last_object_);
  }
  if (!objects_.emplace(object.handle, object).second)
    fail<Unsupported>("two contexts have objects with the same handle");
  objects_by_resource_.emplace(object.resource, object.handle);
  outbox_.post(object);
  return object.handle;
}

void Resources::remove_object(uint64_t handle) {
  auto found = objects_.find(handle);
  if (found == objects_.end() && !trace::is_tagged(handle)) {
    found = std::ranges::find(objects_, handle,
                              [](const auto& entry) { return trace::untag_handle(entry.first); });
  }
  if (found == objects_.end()) return;
  objects_by_resource_.erase({found->second.resource, found->first});
  outbox_.post(trace::DestroyObject{found->first});
  objects_.erase(found);
}

}  // namespace lockstep::capture
