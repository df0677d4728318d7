#include "engine/cpu_driver/virtual_memory.h"

#include <utility>

namespace lockstep::engine::cpu::libcuda {

uint64_t VirtualMemory::reserve(uint64_t size, uint64_t alignment, uint64_t wish) {
  require(size != 0 && size % granularity == 0 && wish % granularity == 0);
  require(alignment == 0 || (std::has_single_bit(alignment) && alignment <= AddressClaim::alignment));
  // NVIDIA's driver succeeds at another address unless the wish is aligned to this.
  constexpr uint64_t block = uint64_t{32} << 20;
  const bool heeded = wish % std::max(block, alignment) == 0;
  auto claim = std::make_unique<AddressClaim>(size, AddressClaim::Use::device, heeded ? wish : 0);
  const uint64_t start = claim->start();
  reservations_.emplace(start, Reservation{std::move(claim), {0, size, start}});
  return start;
}

void VirtualMemory::free(uint64_t address, uint64_t size) {
  const Reservation& reservation = reservation_holding(address, size);
  require(reservation.memory.size == size && reservation.mappings.empty());
  reservations_.erase(address);
}

CUmemGenericAllocationHandle VirtualMemory::create(uint64_t size) {
  require(size != 0 && size % granularity == 0);
  allocations_.emplace(++last_handle_, Allocation{size});
  return last_handle_;
}

void VirtualMemory::release(CUmemGenericAllocationHandle handle) {
  require(allocations_.contains(handle) && !std::exchange(allocations_.at(handle).is_released, true));
  if (allocations_.at(handle).mapped_at.empty()) allocations_.erase(handle);
}

void VirtualMemory::map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle handle) {
  Reservation& reservation = reservation_holding(address, size);
  require(allocations_.contains(handle) && !allocations_.at(handle).is_released &&
          address % granularity == 0);
  Allocation& allocation = allocations_.at(handle);
  require(size == allocation.size,
          size > allocation.size ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NOT_SUPPORTED);
  const auto last = at_or_before(reservation.mappings, address + size - 1);
  require(last == reservation.mappings.end() || last->first + last->second.size <= address);

  Memory& memory = reservation.memory;
  if (memory.id == 0) memory = resources_.create_buffer(memory.address, memory.size);
  if (!allocation.mapped_at.empty()) {
    engine_.copy({place_of(*allocation.mapped_at.begin()), place_of(address), {size}}, {});
  } else if (allocation.contents.empty()) {
    resources_.scribble(memory.id, address - memory.address, size);
  } else {
    engine_.write(memory.id, address - memory.address, allocation.contents);
  }
  allocation.contents = Bytes();
  allocation.mapped_at.insert(address);
  reservation.mappings.emplace(address, Mapping{size, handle});
}

void VirtualMemory::unmap(uint64_t address, uint64_t size) {
  Reservation& reservation = reservation_holding(address, size);
  Memory& memory = reservation.memory;
  for (const uint64_t start : whole_mappings(reservation, address, size)) {
    const auto kept = allocations_.find(reservation.mappings.at(start).allocation);
    Allocation& allocation = kept->second;
    allocation.mapped_at.erase(start);
    if (allocation.mapped_at.empty() && allocation.is_released) {
      allocations_.erase(kept);
    } else if (allocation.mapped_at.empty()) {
      allocation.contents.resize(allocation.size);
      engine_.read(memory.id, start - memory.address, allocation.contents);
    }
    reservation.mappings.erase(start);
  }
  if (!reservation.mappings.empty()) return;
  resources_.destroy_buffer(memory);
  memory.id = 0;
}

void VirtualMemory::set_access(uint64_t address, uint64_t size, bool accessible) {
  Reservation& reservation = reservation_holding(address, size);
  for (const uint64_t start : whole_mappings(reservation, address, size)) {
    reservation.mappings.at(start).accessible = accessible;
  }
}

trace::Place VirtualMemory::place_of(uint64_t address) const {
  const Memory& memory = at_or_before(reservations_, address)->second.memory;
  return {memory.id, address - memory.address};
}

std::vector<AliasGroup> VirtualMemory::alias_groups() const {
  std::vector<AliasGroup> groups;
  for (const auto& [handle, allocation] : allocations_) {
    if (allocation.mapped_at.size() < 2) continue;
    std::vector<trace::Place> places;
    places.reserve(allocation.mapped_at.size());
    for (const uint64_t address : allocation.mapped_at) places.push_back(place_of(address));
    groups.emplace_back(engine_, std::move(places), allocation.size);
  }
  return groups;
}

std::optional<Memory> VirtualMemory::find(uint64_t address) const {
  const auto holder = at_or_before(reservations_, address);
  if (holder == reservations_.end()) return std::nullopt;
  const auto& mappings = holder->second.mappings;
  auto mapping = at_or_before(mappings, address);
  if (mapping == mappings.end()) return std::nullopt;
  uint64_t end = mapping->first;
  for (; mapping != mappings.end() && mapping->first == end && mapping->second.accessible; ++mapping) {
    end += mapping->second.size;
  }
  if (address >= end) return std::nullopt;
  Memory memory = holder->second.memory;
  memory.size = end - memory.address;
  return memory;
}

VirtualMemory::Reservation& VirtualMemory::reservation_holding(uint64_t address, uint64_t size) {
  const auto holder = at_or_before(reservations_, address);
  require(size != 0 && holder != reservations_.end() &&
          fits(address - holder->first, size, holder->second.memory.size));
  return holder->second;
}

std::vector<uint64_t> VirtualMemory::whole_mappings(const Reservation& reservation, uint64_t address,
                                                    uint64_t size) {
  std::vector<uint64_t> starts;
  uint64_t next = address;
  for (; next < address + size; next += reservation.mappings.at(next).size) {
    require(reservation.mappings.contains(next));
    starts.push_back(next);
  }
  require(next == address + size);
  return starts;
}

}  // namespace lockstep::engine::cpu::libcuda
