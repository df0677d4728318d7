#include "capture/interposer/memory/mappings.h"

namespace lockstep::capture {

using namespace cuda;

void Mappings::create(Handle handle, uint64_t size, trace::MemoryKind kind) {
  // Importing an allocation twice may give the same handle.
  HandleUse& use = handles_[handle];
  if (use.count++ == 0) use.allocation = std::make_shared<Allocation>(Allocation{++last_number_, size, kind});
  ++use.allocation->users;
}

void Mappings::retain(Handle handle, uint64_t address) {
  const auto after = mappings_.upper_bound(address);
  if (after == mappings_.begin()) return;
  const auto& [start, mapping] = *std::prev(after);
  if (address - start >= mapping.allocation->size) return;
  handles_[handle] = {mapping.allocation, handles_[handle].count + 1};
  ++mapping.allocation->users;
}

void Mappings::leave(Allocation& allocation) {
  if (--allocation.users == 0) resources_.drop_parked(allocation.number);
}

void Mappings::release(Handle handle) {
  const auto use = handles_.find(handle);
  if (use == handles_.end()) return;
  leave(*use->second.allocation);
  if (--use->second.count == 0) handles_.erase(use);
}

void Mappings::share(Handle handle) {
  const auto use = handles_.find(handle);
  if (use == handles_.end() || use->second.allocation->kind != trace::MemoryKind::device) return;
  if (use->second.allocation->is_in_trace) fail<Unsupported>("it shares memory that is in use already");
  use->second.allocation->kind = trace::MemoryKind::external;
}

void Mappings::map(uint64_t address, uint64_t size, uint64_t offset, Handle handle) {
  const auto use = handles_.find(handle);
  if (use == handles_.end()) fail<Unsupported>("its allocation was made by a call that is not modelled");
  Allocation& allocation = *use->second.allocation;
  if (allocation.size == 0) allocation.size = size;
  if (offset != 0 || size != allocation.size) fail<Unsupported>("it maps only part of an allocation");
  ++allocation.users;
  mappings_[address] = {use->second.allocation};
  unattached_.insert(address);
}

void Mappings::park(uint64_t address, Mapping& mapping) {
  if (mapping.resource != 0) resources_.park(std::exchange(mapping.resource, 0));
  unattached_.insert(address);
}

void Mappings::unmap(uint64_t address, uint64_t size) {
  for (auto next = mappings_.lower_bound(address); next != mappings_.end() && next->first - address < size;) {
    park(next->first, next->second);
    leave(*next->second.allocation);
    unattached_.erase(next->first);
    next = mappings_.erase(next);
  }
}

void Mappings::set_access(uint64_t address, uint64_t size, std::span<const CUmemAccessDesc> rights) {
  for (auto next = mappings_.lower_bound(address); next != mappings_.end() && next->first - address < size;
       ++next) {
    Mapping& mapping = next->second;
    for (const auto& [location, flags] : rights) {
      if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) mapping.rights[location.id] = flags;
    }
    if (mapping.resource != 0 &&
        mapping.rights[resources_.at(mapping.resource).context->device()] == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
      park(next->first, mapping);
    }
  }
}

void Mappings::attach(Context& context) {
  for (auto next = unattached_.begin(); next != unattached_.end();) {
    const uint64_t address = *next++;
    Mapping& mapping = mappings_.at(address);
    Allocation& allocation = *mapping.allocation;
    const CUmemAccess_flags right = mapping.rights[context.device()];
    if (right == CU_MEM_ACCESS_FLAGS_PROT_NONE) continue;
    unattached_.erase(address);
    const bool is_new =
        !std::exchange(allocation.is_in_trace, true) && allocation.kind == trace::MemoryKind::device;
    // It cannot be zeroed, so what it holds has to be taken as an input.
    if (is_new && right == CU_MEM_ACCESS_FLAGS_PROT_READ) allocation.kind = trace::MemoryKind::external;
    const LiveResource& added = resources_.add(context, {.size = allocation.size,
                                                         .address = address,
                                                         .memory = allocation.kind,
                                                         .allocation = allocation.number});
    mapping.resource = added.memory.id;
    if (is_new && !added.is_exposed() && !outbox_.is_blind()) context.zero(added.memory);
  }
}

void Mappings::detach(const Context& context) {
  for (auto& [address, mapping] : mappings_) {
    if (mapping.resource != 0 && resources_.at(mapping.resource).context == &context) park(address, mapping);
  }
}

}  // namespace lockstep::capture
