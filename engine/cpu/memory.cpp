#include "engine/cpu/memory.h"

#include "engine/cpu/perturb/journal.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint64_t largest_resource = uint64_t{64} << 30;
constexpr uint64_t gap = 4096;
/// A moved range keeps its offset in a page of this size, and so every alignment that it had.
constexpr uint64_t large_page = 2 << 20;

uint8_t* allocate(uint64_t size) {
  void* data = size <= largest_resource ? std::calloc(std::max<uint64_t>(size, 1), 1) : nullptr;
  if (data == nullptr) fail<Unsupported>("the cpu engine cannot allocate {} bytes", size);
  return static_cast<uint8_t*>(data);
}

/// Takes `size` addresses from the front of `unused`, starting `offset` past a multiple of `alignment`.
uint64_t take(AddressRange& unused, uint64_t size, uint64_t alignment, uint64_t offset) {
  const uint64_t start = round_up(unused.start + gap, alignment) + offset;
  if (!fits(start, size, unused.end()))
    fail<Unsupported>("the cpu engine has no addresses for {} more bytes", size);
  unused = {start + size, unused.end() - start - size};
  return start;
}

void check_inside(uint64_t offset, uint64_t size, uint64_t limit) {
  if (!fits(offset, size, limit))
    fail("{} bytes at offset {} lie outside a resource of {} bytes", size, offset, limit);
}

}  // namespace

void WrittenPages::add(trace::ResourceId id, uint32_t page) {
  const std::lock_guard lock(mutex_);
  pages_.emplace(id, page);
}

void WrittenPages::forget(trace::ResourceId id) {
  const std::lock_guard lock(mutex_);
  pages_.erase(pages_.lower_bound({id, 0}), pages_.upper_bound({id, UINT32_MAX}));
}

WrittenPages::Pages WrittenPages::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(pages_, {});
}

Storage::Storage(uint64_t size) : size_(size), data_(allocate(size)), written_(trace::page_count(size)) {}

ByteView Storage::read(uint64_t offset, uint64_t size) const {
  check_inside(offset, size, size_);
  return {data() + offset, size};
}

MutableByteView Storage::write(uint64_t offset, uint64_t size) {
  check_inside(offset, size, size_);
  for (uint64_t at = round_down(offset, trace::page_size); at < offset + size; at += trace::page_size) {
    mark_written(at);
  }
  return {data() + offset, size};
}

void Storage::mark_page(uint32_t page) {
  if (journal_ != nullptr) journal_->save(*this, page);
  if (!written_[page].exchange(true, std::memory_order_acq_rel) && reported_to_ != nullptr)
    reported_to_->add(id_, page);
}

void Storage::unmark(uint32_t page) {
  if (written_[page].exchange(false, std::memory_order_relaxed))
    hashes_.try_emplace(page, trace::zero_page());
}

void Storage::report_to(WrittenPages* pages, trace::ResourceId id) {
  if (reported_to_ != nullptr) reported_to_->forget(id_);
  reported_to_ = pages;
  id_ = id;
  for (const auto& [page, hash] : std::exchange(hashes_, {})) written_[page] = true;
  for (uint32_t page = 0; pages != nullptr && page < written_.size(); ++page) {
    if (written_[page]) pages->add(id, page);
  }
}

std::optional<Hash> Storage::take_change(uint32_t page) {
  written_[page].store(false, std::memory_order_relaxed);
  const Hash hash = trace::hash_page(trace::page_of({data(), size_}, page));
  Hash& last = hashes_.try_emplace(page, trace::zero_page()).first->second;
  return std::exchange(last, hash) != hash ? std::optional(hash) : std::nullopt;
}

AddressSpace::AddressSpace(bool relocate, bool make_way)
    : relocate_(relocate),
      unused_symbols_{(relocate ? zone::moved_symbols : zone::symbols) + 0x5eed'0000, zone::size / 2} {
  if (!make_way) return;
  constexpr uint64_t eighth = zone::size / 8;
  own_ = {zone::symbols + 6 * eighth, 2 * eighth};
  unused_symbols_ = {own_.start, eighth};
  unused_ranges_ = {own_.start + eighth, eighth};
}

bool AddressSpace::is_free(const AddressRange& range) const {
  if (range.start == 0 || !fits(range.start, range.size, UINT64_MAX)) return false;
  if (range.start < zone::end && range.end() > zone::windows) return false;
  if (range.start < own_.end() && range.end() > own_.start) return false;
  const auto after = reserved_.lower_bound(range.end());
  return after == reserved_.begin() || std::prev(after)->first + std::prev(after)->second <= range.start;
}

uint64_t AddressSpace::reserve(const AddressRange& range) {
  const uint64_t size = std::max<uint64_t>(range.size, 1);
  const uint64_t start = !relocate_ && is_free({range.start, size})
                             ? range.start
                             : take(unused_ranges_, size, large_page, range.start % large_page);
  reserved_[start] = size;
  return start;
}

void AddressSpace::release(uint64_t address) {
  if (reserved_.erase(address) == 0) fail("no range is reserved at {:#x}", address);
}

bool AddressSpace::is_reserved(const AddressRange& range) const {
  const auto after = reserved_.upper_bound(range.start);
  if (after == reserved_.begin()) return false;
  const auto [start, size] = *std::prev(after);
  return fits(range.start - start, range.size, size);
}

uint64_t AddressSpace::place_symbol(uint64_t size, uint64_t alignment) {
  return take(unused_symbols_, size, std::max<uint64_t>(alignment, 256), 0);
}

void AddressSpace::map(uint64_t address, Storage& storage, bool writable) {
  const Region below = find(address + std::max<uint64_t>(storage.size(), 1) - 1);
  if (below.start == address || below.start + below.size > address) {
    fail("a buffer at {:#x} overlaps the one at {:#x}", address, below.start);
  }
  regions_[address] = {address, storage.size(), storage.data(), &storage, writable};
}

void AddressSpace::unmap(uint64_t address) {
  regions_.erase(address);
}

Region AddressSpace::find(uint64_t address) const {
  const auto after = regions_.upper_bound(address);
  return after == regions_.begin() ? Region{} : std::prev(after)->second;
}

}  // namespace lockstep::engine::cpu
