#include "replay/memory/poison.h"

#include <algorithm>

#include "replay/memory/boxes.h"
#include "trace/storage/compression.h"

namespace lockstep::replay {
namespace {

using trace::page_size;

/// An arena that takes most of a GPU would take minutes to poison.
constexpr uint64_t largest_poisoned = uint64_t{4} << 30;

/// Writes by the host or through an alias are seen only as changes, so a zero among them would be missed.
bool only_steps_write(const trace::Resource& resource) {
  return resource.kind != trace::ResourceKind::variable && resource.memory == trace::MemoryKind::device &&
         resource.allocation == 0;
}

/// Where the two differ in more than poison, the step varies or computes with poison, and a lone byte may
/// look like poison by chance. Then only whole words count.
Bytes mask_of(ByteView golden, ByteView actual) {
  Bytes mask(page_size);
  bool differs_otherwise = false;
  for (size_t at = 0; at < actual.size(); ++at) {
    const bool unwritten = actual[at] == poison_byte && golden[at] == 0;
    mask[at] = unwritten ? 0xff : 0;
    differs_otherwise |= !unwritten && actual[at] != golden[at];
  }
  for (size_t at = 0; differs_otherwise && at < page_size; at += sizeof(uint32_t)) {
    if (load<uint32_t>(&mask[at]) != UINT32_MAX) store(&mask[at], uint32_t{0});
  }
  return mask;
}

constexpr auto add_poison = [](uint8_t byte, uint8_t mask) { return mask != 0 ? poison_byte : byte; };
constexpr auto remove_poison = [](uint8_t byte, uint8_t mask) {
  return (byte & mask) == poison_byte ? uint8_t{0} : byte;
};

}  // namespace

void Poison::follow(const trace::Event& event) {
  if (use_ != Use::learn) return;
  if (const auto* resource = std::get_if<trace::Resource>(&event);
      resource != nullptr && resource->address != 0) {
    names_.erase(names_.lower_bound(resource->address),
                 names_.lower_bound(resource->address + resource->size));
    names_[resource->address] = {resource->id, resource->size};
  }
  if (const auto* object = std::get_if<trace::Object>(&event)) names_[object->handle] = {object->resource, 1};
  const auto* step = std::get_if<trace::Step>(&event);
  if (step == nullptr) return;
  for (const trace::PageChange& change : step->changes) named_.insert(change.resource);
  if (const auto* copy = std::get_if<trace::Copy>(&step->operation)) named_.insert(copy->to.resource);
  if (const auto* fill = std::get_if<trace::Fill>(&step->operation)) named_.insert(fill->to.resource);
  const auto* launch = std::get_if<trace::Launch>(&step->operation);
  for (size_t at = 0; launch != nullptr && at + sizeof(uint64_t) <= launch->parameters.size(); at += 4) {
    const auto word = load<uint64_t>(&launch->parameters[at]);
    const auto after = names_.upper_bound(word);
    if (after == names_.begin()) continue;
    const auto& [start, resource] = *std::prev(after);
    if (word - start < resource.second) named_.insert(resource.first);
  }
}

Poison::Masks Poison::note(const trace::Event& event) {
  if (use_ == Use::none) return {};
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) erase_pages_of(destroy->id, masks_);
  Masks changed;
  if (use_ == Use::learn) {
    changed = assume(event);
  } else if (const auto* contents = std::get_if<trace::Contents>(&event)) {
    changed = contents->unwritten;
  } else if (const auto* step = std::get_if<trace::Step>(&event)) {
    changed = step->unwritten;
  }
  set(changed);
  return changed;
}

Poison::Masks Poison::assume(const trace::Event& event) {
  Masks changed;
  const auto* resource = std::get_if<trace::Resource>(&event);
  if (resource != nullptr && only_steps_write(*resource) && resource->size <= largest_poisoned) {
    const Hash whole = keep(Bytes(page_size, 0xff));
    for (uint32_t page = 0; page < trace::page_count(resource->size); ++page)
      changed.push_back({resource->id, page, whole});
  } else if (const auto* contents = std::get_if<trace::Contents>(&event)) {
    for (const trace::PageChange& input : contents->pages) {
      if (masks_.contains({input.resource, input.page}))
        changed.push_back({input.resource, input.page, trace::zero_page()});
    }
  } else if (std::holds_alternative<trace::Step>(event)) {
    for (const auto& [page, hash] : masks_) {
      if (named_.contains(page.first)) changed.push_back({page.first, page.second, trace::zero_page()});
    }
  }
  return changed;
}

void Poison::set(const Masks& masks) {
  replaced_.clear();
  for (const trace::PageChange& change : masks) {
    const PageId page{change.resource, change.page};
    if (auto old = masks_.extract(page)) replaced_.insert(std::move(old));
    if (change.hash != trace::zero_page()) masks_.emplace(page, change.hash);
  }
}

Hash Poison::keep(Bytes mask) {
  const Hash hash = trace::hash_page(mask);
  if (!compressed_.contains(hash)) compressed_.emplace(hash, trace::compress_page(hash, mask));
  last_used_ = {hash, std::move(mask)};
  return hash;
}

const Hash& Poison::mask_hash(const PageId& page) const {
  const auto found = masks_.find(page);
  return found == masks_.end() ? trace::zero_page() : found->second;
}

Bytes Poison::mask(const Hash& hash) const {
  Bytes bytes(page_size);
  if (const auto kept = compressed_.find(hash); kept != compressed_.end()) {
    trace::decompress_page(kept->second, bytes);
  } else {
    reader_.read_page(hash, bytes);
  }
  return bytes;
}

template <class Combine>
bool Poison::combine(trace::ResourceId id, uint64_t offset, MutableByteView bytes, Combine with) const {
  const uint64_t end = offset + bytes.size();
  bool found = false;
  for (auto entry = masks_.lower_bound({id, offset / page_size}); entry != masks_.end(); ++entry) {
    const uint64_t start = uint64_t{entry->first.second} * page_size;
    if (entry->first.first != id || start >= end) break;
    if (last_used_.second.empty() || last_used_.first != entry->second)
      last_used_ = {entry->second, mask(entry->second)};
    const uint64_t from = std::max(start, offset);
    const uint64_t count = std::min(start + page_size, end) - from;
    uint8_t* target = bytes.data() + (from - offset);
    const uint8_t* masked = last_used_.second.data() + (from - start);
    for (uint64_t at = 0; at < count; ++at) target[at] = with(target[at], masked[at]);
    found = true;
  }
  return found;
}

bool Poison::apply(const Window& window, MutableByteView bytes) {
  return !lift_.covers(window.resource.id) &&
         combine(window.resource.id, window.first_page * page_size, window.pages(bytes), add_poison);
}

bool Poison::holds(trace::ResourceId id, uint64_t offset) const {
  uint8_t byte = 0;
  if (!lift_.covers(id)) combine(id, offset, {&byte, 1}, add_poison);
  return byte == poison_byte;
}

std::vector<PageId> Poison::lift(Lift wanted) {
  std::vector<PageId> pages;
  if (wanted == lift_) return pages;
  for (const auto& [page, mask] : masks_) {
    if (wanted.covers(page.first) != lift_.covers(page.first)) pages.push_back(page);
  }
  lift_ = std::move(wanted);
  return pages;
}

void Poison::switch_over(const Window& window, MutableByteView actual) const {
  const bool is_lifted = lift_.covers(window.resource.id);
  combine(window.resource.id, window.start, actual, [&](uint8_t byte, uint8_t mask) {
    if (is_lifted) return remove_poison(byte, mask);
    return byte == 0 ? add_poison(byte, mask) : byte;
  });
}

bool Poison::undo(const Window& window, ByteView golden, MutableByteView actual) {
  for (uint32_t index = window.first_page; use_ == Use::learn && index < window.end_page; ++index)
    learn({window.resource.id, index}, keep(mask_of(window.page(golden, index), window.page(actual, index))));
  return combine(window.resource.id, window.first_page * page_size, window.pages(actual), remove_poison);
}

void Poison::note_golden(const PageId& page) {
  if (use_ == Use::learn) learn(page, trace::zero_page());
}

void Poison::undo_in_readback(const trace::Copy& readback, MutableByteView actual) const {
  if (masks_.empty()) return;
  for_each_row(readback.from, readback.extent, [&](uint64_t offset, uint64_t start) {
    combine(readback.from.resource, start, actual.subspan(offset, readback.extent.width), remove_poison);
  });
}

uint64_t Poison::count_left(trace::ResourceId id, uint32_t page, ByteView golden, ByteView actual) const {
  const auto old = replaced_.find({id, page});
  if (old == replaced_.end()) return 0;
  const Bytes before = mask(old->second);
  uint64_t count = 0;
  // A value that is merely wrong may have such a byte by chance, so each word is looked at as a whole.
  for (size_t start = 0; start < actual.size(); start += sizeof(uint32_t)) {
    uint64_t left = 0;
    bool over_zero = false;
    bool differs_otherwise = false;
    for (size_t at = start; at < std::min(start + sizeof(uint32_t), actual.size()); ++at) {
      if (actual[at] == golden[at]) continue;
      const bool is_left = before[at] != 0 && actual[at] == poison_byte;
      left += is_left;
      over_zero |= golden[at] == 0;
      differs_otherwise |= !is_left;
    }
    if (!differs_otherwise && (left > 1 || over_zero)) count += left;
  }
  return count;
}

void Poison::learn(const PageId& page, const Hash& mask) {
  if (mask == mask_hash(page)) return;
  learnt_.push_back({page.first, page.second, mask});
  set({learnt_.back()});
}

}  // namespace lockstep::replay
