#include "engine/driver/address_space.h"

#include <algorithm>

#include "engine/common/guard_bands.h"

namespace lockstep::engine::driver {
namespace {

using namespace cuda;

/// NVIDIA's driver honours a wished address only for ranges aligned to this.
constexpr uint64_t claim_unit = 32 << 20;
/// A moved range keeps its offset in a page of this size, and with it any alignment that it had.
constexpr uint64_t kept_alignment = 4096;
/// No device has addresses this high, and sums below it cannot overflow.
constexpr uint64_t address_limit = uint64_t{1} << 60;

AddressRange round_out(const AddressRange& range, uint64_t unit) {
  const uint64_t start = round_down(range.start, unit);
  return {start, round_up(range.end(), unit) - start};
}

std::vector<AddressRange> round_and_merge(std::span<const AddressRange> ranges) {
  std::vector<AddressRange> merged;
  for (const AddressRange& range : ranges) {
    if (range.size == 0 || !fits(range.start, range.size, address_limit)) continue;
    const AddressRange rounded = round_out(range, claim_unit);
    if (merged.empty() || rounded.start >= merged.back().end()) {
      merged.push_back(rounded);
    } else {
      merged.back().size = std::max(merged.back().end(), rounded.end()) - merged.back().start;
    }
  }
  return merged;
}

}  // namespace

Claims::Claims(const Driver& driver, std::span<const AddressRange> ranges) : driver_(driver) {
  const std::vector<AddressRange> wishes = round_and_merge(ranges);
  for (const AddressRange& wish : wishes) {
    CUdeviceptr address = 0;
    if (attempt(driver_.cuMemAddressReserve, &address, wish.size, 0, wish.start, 0) != CUDA_SUCCESS) continue;
    // The wish is only a hint: the call also succeeds somewhere else.
    if (address == wish.start) {
      held_.push_back(wish);
    } else {
      attempt(driver_.cuMemAddressFree, address, wish.size);
    }
  }
  complete_ = held_.size() == wishes.size();
}

Claims::~Claims() {
  for (const AddressRange& claim : held_) attempt(driver_.cuMemAddressFree, claim.start, claim.size);
}

bool Claims::cover(const AddressRange& range) const {
  return std::ranges::any_of(held_, [&](const AddressRange& claim) {
    return claim.start <= range.start && fits(range.start - claim.start, range.size, claim.size);
  });
}

AddressSpace::AddressSpace(const Driver& driver, CUdevice device, const Claims& claims, bool relocate)
    : driver_(driver),
      claims_(claims),
      properties_{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}} {
  if (relocate || attempt(driver_.cuMemGetAllocationGranularity, &granule_, &properties_,
                          CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
    granule_ = 0;
  }
}

AddressSpace::~AddressSpace() {
  for (const auto& [start, mapping] : mappings_) attempt(driver_.cuMemUnmap, start, mapping.size);
}

uint64_t AddressSpace::reserve(const AddressRange& range) {
  if (range.size > address_limit) fail<Unsupported>("the device has no room for {} bytes", range.size);
  const bool stays = granule_ != 0 && range.size != 0 && claims_.cover(range) &&
                     !in_place_.contains(range.start) && map(granules_of(range));
  if (!stays) return move(range);
  in_place_.emplace(range.start, range);
  return range.start;
}

void AddressSpace::release(uint64_t address) {
  if (moved_.erase(address) != 0) return;
  const auto range = in_place_.extract(address);
  if (range.empty()) fail("no range is reserved at {:#x}", address);
  unmap(granules_of(range.mapped()));
}

AddressRange AddressSpace::granules_of(const AddressRange& range) const {
  return round_out(range, granule_);
}

AddressSpace::Mappings::iterator AddressSpace::first_ending_after(uint64_t address) {
  const auto next = mappings_.upper_bound(address);
  if (next == mappings_.begin()) return next;
  const auto previous = std::prev(next);
  return previous->first + previous->second.size > address ? previous : next;
}

bool AddressSpace::map(const AddressRange& granules) {
  auto mapping = first_ending_after(granules.start);
  for (uint64_t at = granules.start; at < granules.end(); ++mapping) {
    if (mapping == mappings_.end() || mapping->first > at) {
      const uint64_t gap_end =
          mapping == mappings_.end() ? granules.end() : std::min(mapping->first, granules.end());
      if (!create_mapping({at, gap_end - at})) {
        if (at != granules.start) unmap({granules.start, at - granules.start});
        return false;
      }
      mapping = mappings_.emplace(at, Mapping{gap_end - at}).first;
    }
    ++mapping->second.users;
    at = mapping->first + mapping->second.size;
  }
  return true;
}

void AddressSpace::unmap(const AddressRange& granules) {
  auto mapping = first_ending_after(granules.start);
  while (mapping != mappings_.end() && mapping->first < granules.end()) {
    if (--mapping->second.users != 0) {
      ++mapping;
      continue;
    }
    LOCKSTEP_CU(driver_, cuMemUnmap, mapping->first, mapping->second.size);
    mapping = mappings_.erase(mapping);
  }
}

bool AddressSpace::create_mapping(const AddressRange& granules) const {
  CUmemGenericAllocationHandle handle = 0;
  if (attempt(driver_.cuMemCreate, &handle, granules.size, &properties_, 0) != CUDA_SUCCESS) return false;
  // The mapping keeps the memory alive without the handle.
  const Owned<CUmemGenericAllocationHandle> memory(handle, driver_.cuMemRelease);
  if (attempt(driver_.cuMemMap, granules.start, granules.size, 0, handle, 0) != CUDA_SUCCESS) return false;
  const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (attempt(driver_.cuMemSetAccess, granules.start, granules.size, &access, 1) == CUDA_SUCCESS) return true;
  attempt(driver_.cuMemUnmap, granules.start, granules.size);
  return false;
}

uint64_t AddressSpace::move(const AddressRange& range) {
  // Room to reach the offset, to step aside from the recorded address, and for a guard band at either end.
  Owned<CUdeviceptr> memory = allocate(driver_, range.size + 3 * kept_alignment + 2 * GuardBands::band_bytes);
  uint64_t start =
      round_up(memory.get() + GuardBands::band_bytes, kept_alignment) + range.start % kept_alignment;
  if (start == range.start) start += kept_alignment;
  moved_.emplace(start, std::move(memory));
  return start;
}

}  // namespace lockstep::engine::driver
