#include "cuda/fingerprint/fingerprinter.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "cuda/fingerprint/self_test.h"

namespace lockstep::cuda {
namespace {

using trace::page_size;
using trace::PageChange;
using trace::ResourceId;

/// The most thread blocks that one launch can have.
constexpr uint32_t max_slots = INT32_MAX;

/// Appends the pages from `first` on whose flags are set, and clears those.
void append_flagged(PageChange first, MutableByteView flags, const uint8_t* hashes,
                    std::vector<PageChange>& changes) {
  const size_t before = changes.size();
  changes.resize(before + flags.size() - static_cast<size_t>(std::ranges::count(flags, 0)));
  PageChange* next = changes.data() + before;
  for (uint32_t i = 0; next != changes.data() + changes.size() && i < flags.size(); ++i) {
    if (flags[i] == 0) continue;
    next->resource = first.resource;
    next->page = first.page + i;
    (next++)->hash = load<Hash>(hashes + size_t{i} * sizeof(Hash));
  }
  std::ranges::fill(flags, 0);
}

/// Puts in order a list whose resources each have their pages together and in order, from `starts` on.
void sort_by_resource(std::vector<PageChange>& changes, std::vector<size_t> starts) {
  const auto resource_at = [&](size_t start) { return changes[start].resource; };
  if (std::ranges::is_sorted(starts, {}, resource_at)) return;
  std::ranges::sort(starts, {}, resource_at);
  std::vector<PageChange> sorted;
  sorted.reserve(changes.size());
  for (const size_t start : starts) {
    for (size_t i = start; i < changes.size() && changes[i].resource == resource_at(start); ++i)
      sorted.push_back(changes[i]);
  }
  changes = std::move(sorted);
}

}  // namespace

Fingerprinter::Fingerprinter(const Driver& driver, bool may_use_surfaces)
    : driver_(driver),
      kernels_(driver_, false),
      has_tried_surfaces_(!may_use_surfaces),
      changes_(driver_),
      spans_(driver_) {
  stream_ = LOCKSTEP_CU_OWNED(driver_, cuStreamDestroy, cuStreamCreate, CU_STREAM_NON_BLOCKING);
  test_hash(driver, *this, stream_.get());
}

void Fingerprinter::track(const Memory& memory) {
  if (memory.size == 0) return;
  if (tracked_.contains(memory.id)) fail("resource {} is tracked already", memory.id);
  if (trace::page_count(memory.size) > max_slots - slots_.end()) {
    fail<Unsupported>("a resource of {} bytes is too large to fingerprint", memory.size);
  }
  Tracked resource{memory};
  if (memory.array != nullptr && suits_surface_loads(memory.shape) && can_read_surfaces())
    resource.surface = make_surface(driver_, memory);
  resource.in_place = resource.surface.get() != 0;
  if (resource.in_place) {
    with_surface_.insert(memory.id);
  } else if (memory.array != nullptr) {
    resource.scratch = allocate(driver_, memory.size);
    resource.memory.address = resource.scratch.get();
    copied_.insert(memory.id);
  }
  resource.first_slot = slots_.allocate(resource.pages());
  added_.insert(memory.id);
  const Tracked& kept = tracked_.emplace(memory.id, std::move(resource)).first->second;
  by_first_slot_.emplace(kept.first_slot, &kept);
}

void Fingerprinter::untrack(ResourceId id) {
  const auto found = tracked_.find(id);
  if (found == tracked_.end()) return;
  const Tracked& resource = found->second;
  slots_.release(resource.first_slot, resource.pages());
  freed_.emplace_back(resource.first_slot, resource.first_slot + resource.pages());
  by_first_slot_.erase(resource.first_slot);
  added_.erase(id);
  copied_.erase(id);
  with_surface_.erase(id);
  without_surface_.erase(id);
  tracked_.erase(found);
}

void Fingerprinter::release_handles() {
  for (const ResourceId id : with_surface_) tracked_.at(id).surface = {};
  without_surface_.merge(with_surface_);
}

std::vector<PageChange> Fingerprinter::sweep(std::optional<CUstream> after) {
  CUstream stream = after.value_or(stream_.get());
  update_table(stream);
  for (const ResourceId id : copied_) copy_to_scratch(tracked_.at(id).memory, stream);
  return hash({{{0, slots_.end()}}}, stream);
}

std::vector<PageChange> Fingerprinter::sweep_only(std::span<const ResourceId> ids,
                                                  std::optional<CUstream> after) {
  CUstream stream = after.value_or(stream_.get());
  update_table(stream);
  std::vector<SlotRun> parts;
  for (const ResourceId id : ids) {
    const auto found = tracked_.find(id);
    if (found == tracked_.end()) continue;
    const Tracked& resource = found->second;
    if (resource.scratch.get() != 0) copy_to_scratch(resource.memory, stream);
    parts.push_back({resource.first_slot, resource.first_slot + resource.pages()});
  }
  std::ranges::sort(parts, {}, &SlotRun::first);
  std::vector<SlotRun> runs;
  for (const SlotRun& part : parts) {
    if (runs.empty() || runs.back().end < part.first) runs.push_back(part);
    runs.back().end = part.end;
  }
  return hash(runs, stream);
}

void Fingerprinter::fetch(std::span<const PageChange> pages, uint8_t* into, CUdeviceptr device_address) {
  if (pages.empty()) return;
  restore_surfaces(stream_.get());
  spans_.reserve(pages.size());
  std::ranges::transform(pages, spans_.data(), [&](const PageChange& page) { return span_of(page); });
  if (device_address != 0) {
    spans_.to_device(pages.size(), stream_.get());
    kernels().gather(stream_.get(), spans_.address(), static_cast<uint32_t>(pages.size()), device_address);
  } else if (std::any_of(spans_.data(), spans_.data() + pages.size(), std::mem_fn(&PageSpan::row_bytes))) {
    gather_and_copy(pages.size(), into);
  } else {
    copy_runs(pages, into);
  }
  LOCKSTEP_CU(driver_, cuStreamSynchronize, stream_.get());
}

bool Fingerprinter::can_read_surfaces() {
  if (std::exchange(has_tried_surfaces_, true)) return surface_kernels_.has_value();
  try {
    PageKernels candidate(driver_, true);
    if (test_surface_hash(driver_, candidate, stream_.get())) surface_kernels_.emplace(std::move(candidate));
  } catch (const Error&) {
    return false;  // Arrays are copied instead, and a fault shows again then.
  }
  return surface_kernels_.has_value();
}

void Fingerprinter::restore_surfaces(CUstream stream) {
  for (const ResourceId id : without_surface_) {
    Tracked& array = tracked_.at(id);
    array.surface = make_surface(driver_, array.memory);
    if (array.surface.get() == 0) fail<Unsupported>("the driver refuses a surface on an array");
    if (added_.contains(id)) continue;
    LOCKSTEP_CU(driver_, cuMemsetD2D32Async, slot_address(array.first_slot), sizeof(PageSlot),
                static_cast<uint32_t>(array.surface.get()), 1, array.pages(), stream);
  }
  with_surface_.merge(without_surface_);
}

void Fingerprinter::grow_table(CUstream stream) {
  const uint32_t capacity = std::bit_ceil(std::max(slots_.end(), 4096U));
  Owned<CUdeviceptr> table = allocate(driver_, uint64_t{capacity} * sizeof(PageSlot));
  if (capacity_ != 0) {
    LOCKSTEP_CU(driver_, cuMemcpyDtoDAsync, table.get(), table_.get(), capacity_ * sizeof(PageSlot), stream);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
  }
  table_ = std::move(table);
  capacity_ = capacity;
}

void Fingerprinter::update_table(CUstream stream) {
  if (slots_.end() > capacity_) grow_table(stream);
  for (const auto& [first, end] : freed_) {
    if (first >= slots_.end()) continue;
    const size_t count = std::min(end, slots_.end()) - first;
    LOCKSTEP_CU(driver_, cuMemsetD8Async, slot_address(first), 0, count * sizeof(PageSlot), stream);
  }
  freed_.clear();
  restore_surfaces(stream);
  for (const ResourceId id : added_) {
    const Tracked& resource = tracked_.at(id);
    std::vector<PageSlot>& slots = uploads_.emplace_back(resource.pages());
    for (uint32_t page = 0; page < slots.size(); ++page)
      slots[page] = {resource.span(page), trace::zero_page()};
    LOCKSTEP_CU(driver_, cuMemcpyHtoDAsync, slot_address(resource.first_slot), slots.data(),
                slots.size() * sizeof(PageSlot), stream);
  }
  added_.clear();
}

void Fingerprinter::copy_to_scratch(const Memory& array, CUstream stream) const {
  const CUDA_MEMCPY3D copy = to_memcpy(in_array(array.array), on_device(array.address),
                                       {array.shape.row_bytes(), array.shape.rows(), array.shape.slices()});
  const CUresult result = attempt(driver_.cuMemcpy3DAsync, &copy, stream);
  if (result != CUDA_ERROR_NOT_SUPPORTED) return check(driver_, "cuMemcpy3DAsync", result);
  LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
  LOCKSTEP_CU(driver_, cuMemcpy3D, &copy);
  LOCKSTEP_CU(driver_, cuStreamSynchronize, nullptr);
}

std::vector<PageChange> Fingerprinter::hash(std::span<const SlotRun> runs, CUstream stream) {
  const size_t bytes = size_t{capacity_} * (sizeof(Hash) + 1);
  changes_.reserve(bytes);
  if (bytes != 0) changes_.to_device(bytes, stream);
  kernels().hash(stream, table_.get(), runs, changes_.address(), changes_.address() + flags_offset());
  if (bytes != 0) changes_.to_host(bytes, stream);
  LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
  uploads_.clear();
  return take_changes(runs);
}

std::vector<PageChange> Fingerprinter::take_changes(std::span<const SlotRun> runs) {
  std::vector<PageChange> changes;
  changes.reserve(last_changes_);
  std::vector<size_t> starts;
  uint8_t* const flags = changes_.data() + flags_offset();
  for (const SlotRun& run : runs) {
    for (uint32_t slot = run.first; slot < run.end;) {
      const void* next = std::memchr(flags + slot, 1, run.end - slot);
      if (next == nullptr) break;
      slot = static_cast<uint32_t>(static_cast<const uint8_t*>(next) - flags);
      const Tracked& resource = owner_of(slot);
      starts.push_back(changes.size());
      const uint32_t end = resource.first_slot + resource.pages();
      append_flagged({resource.memory.id, slot - resource.first_slot}, {flags + slot, end - slot},
                     changes_.data() + slot * sizeof(Hash), changes);
      slot = end;
    }
  }
  sort_by_resource(changes, std::move(starts));
  last_changes_ = changes.size();
  return changes;
}

const Tracked& Fingerprinter::owner_of(uint32_t slot) const {
  const auto after = by_first_slot_.upper_bound(slot);
  const Tracked* resource = after == by_first_slot_.begin() ? nullptr : std::prev(after)->second;
  if (resource == nullptr || slot - resource->first_slot >= resource->pages())
    fail("the list of changed pages was overwritten");
  return *resource;
}

PageSpan Fingerprinter::span_of(const PageChange& page) const {
  const auto found = tracked_.find(page.resource);
  if (found == tracked_.end() || page.page >= found->second.pages()) {
    fail("page {} of resource {} is not tracked", page.page, page.resource);
  }
  return found->second.span(page.page);
}

void Fingerprinter::copy_runs(std::span<const PageChange> pages, uint8_t* into) const {
  const PageSpan* spans = spans_.data();
  for (size_t first = 0, last = 0; first < pages.size(); first = ++last) {
    while (last + 1 < pages.size() && pages[last + 1].resource == pages[last].resource &&
           pages[last + 1].page == pages[last].page + 1) {
      ++last;
    }
    uint8_t* run = into + first * page_size;
    const size_t size = (last - first) * page_size + spans[last].size;
    std::memset(run + size, 0, page_size - spans[last].size);
    LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, run, spans[first].address, size, stream_.get());
  }
}

void Fingerprinter::gather_and_copy(size_t count, uint8_t* into) {
  constexpr size_t buffer_pages = 64;
  if (gathered_.get() == 0) gathered_ = allocate(driver_, buffer_pages * page_size);
  spans_.to_device(count, stream_.get());
  for (size_t first = 0; first < count; first += buffer_pages) {
    const auto pages = static_cast<uint32_t>(std::min(buffer_pages, count - first));
    kernels().gather(stream_.get(), spans_.address() + first * sizeof(PageSpan), pages, gathered_.get());
    LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, into + first * page_size, gathered_.get(), pages * page_size,
                stream_.get());
  }
}

}  // namespace lockstep::cuda
