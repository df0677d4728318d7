#include "capture/interposer/resources.h"

namespace lockstep::capture {

LiveResource& Resources::add(Context& context, trace::Resource resource, cuda::CUarray array) {
  const trace::ResourceId id = resource.id = ++last_id_;
  LiveResource& added = live_[id] = {{id, resource.size, resource.address, array, resource.shape},
                                     &context,
                                     std::vector<Hash>(trace::page_count(resource.size), trace::zero_page())};
  if (array != nullptr) {
    by_array_[array] = id;
  } else {
    by_address_[resource.address] = id;
  }
  untracked_.insert(id);
  outbox_.post(std::move(resource));
  return added;
}

void Resources::remove(trace::ResourceId id) {
  for (auto view = objects_by_resource_.lower_bound({id, 0});
       view != objects_by_resource_.end() && view->first == id;) {
    remove_object((view++)->second);
  }
  const LiveResource& resource = live_.at(id);
  if (resource.memory.array != nullptr) {
    by_array_.erase(resource.memory.array);
  } else {
    by_address_.erase(resource.memory.address);
  }
  if (untracked_.erase(id) == 0 && resource.context->has_fingerprinter()) {
    const ContextScope scope(*resource.context);
    resource.context->fingerprinter().untrack(id);
  }
  live_.erase(id);
  outbox_.post(trace::DestroyResource{id});
}

void Resources::remove_all(const Context& context) {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto& [id, resource] = *next++;
    if (resource.context == &context) remove(id);
  }
  std::erase_if(pinned_, [&](const auto& entry) { return entry.second.context == &context; });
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

uint64_t Resources::add_object(trace::Object object, bool tag) {
  const uint64_t driver_handle = object.handle;
  if (objects_.contains(driver_handle)) fail<Unsupported>("two contexts have objects with the same handle");
  // Other drivers hand out pointers, which have no room for a tag and need none.
  if (tag && driver_handle <= UINT32_MAX) object.handle = trace::tag_handle(driver_handle, ++last_object_);
  objects_.emplace(driver_handle, object);
  objects_by_resource_.emplace(object.resource, driver_handle);
  outbox_.post(object);
  return object.handle;
}

void Resources::remove_object(uint64_t driver_handle) {
  const auto removed = objects_.extract(driver_handle);
  if (!removed) return;
  objects_by_resource_.erase({removed.mapped().resource, driver_handle});
  outbox_.post(trace::DestroyObject{removed.mapped().handle});
}

void Resources::add_pinned(const Context* context, const void* start, uint64_t size) {
  pinned_[reinterpret_cast<uintptr_t>(start)] = {size, context};
}

bool Resources::is_pinned(uint64_t address) const {
  auto range = pinned_.upper_bound(address);
  if (range == pinned_.begin()) return false;
  --range;
  return address - range->first < range->second.size;
}

bool Resources::points_into_pinned(ByteView parameters) const {
  if (pinned_.empty()) return false;
  for (size_t offset = 0; offset + sizeof(uint64_t) <= parameters.size(); offset += 4) {
    if (is_pinned(load<uint64_t>(parameters.data() + offset))) return true;
  }
  return false;
}

}  // namespace lockstep::capture
