#include "replay/memory/holes.h"

#include <algorithm>

namespace lockstep::replay {
namespace {

using trace::page_size;
using Bits = Holes::Bits;

constexpr size_t word = 4;

Bits between(size_t start, size_t end) {
  return ~Bits() >> (page_size - (end - start)) << start;
}

Bits whole_words(const Bits& bits) {
  static const Bits starts = [] {
    Bits every_word;
    for (size_t at = 0; at < page_size; at += word) every_word.set(at);
    return every_word;
  }();
  const Bits touched = (bits | bits >> 1 | bits >> 2 | bits >> 3) & starts;
  return touched | touched << 1 | touched << 2 | touched << 3;
}

/// All bits from the first that is set to the last.
Bits hull(const Bits& bits) {
  if (bits.none()) return bits;
  size_t start = 0;
  size_t end = page_size;
  while (!bits[start]) ++start;
  while (!bits[end - 1]) --end;
  return between(start, end);
}

void remove_filler(Bits& holes, ByteView golden, MutableByteView actual) {
  for (size_t start = 0; start < actual.size(); start += word) {
    const size_t end = std::min(start + word, actual.size());
    bool untouched = true;
    for (size_t at = start; at < end; ++at) untouched &= !holes[at] || actual[at] == filler_at(at);
    for (size_t at = start; at < end; ++at) {
      if (!untouched) {
        holes.reset(at);
      } else if (holes[at]) {
        actual[at] = golden[at];
      }
    }
  }
}

}  // namespace

uint8_t filler_at(uint64_t offset) {
  const bool has_sign = (offset * 0x9e3779b97f4a7c15) >> 63 != 0;
  return offset % 2 == 0 || has_sign ? 0xff : 0x7f;
}

void add_range(Holes::ByteSet& set, trace::ResourceId id, uint64_t start, uint64_t end) {
  for (uint64_t base = round_down(start, page_size); base < end; base += page_size)
    set[{id, base / page_size}] |= between(std::max(start, base) - base, std::min(end - base, page_size));
}

Bits Holes::difference(const Hash& one, const Hash& other) const {
  Bytes first(page_size);
  Bytes second(page_size);
  reader_.read_page(one, first);
  reader_.read_page(other, second);
  Bits bits;
  for (size_t at = 0; at < page_size; ++at) {
    if (first[at] != second[at]) bits.set(at);
  }
  return bits;
}

std::vector<Holes::ByteSet> Holes::changes_of(std::span<const trace::Step> steps) const {
  std::vector<ByteSet> changes;
  std::map<PageId, Hash> contents;
  std::map<PageId, Hash> masks;
  for (const trace::Step& step : steps) {
    ByteSet& changed = changes.emplace_back();
    const auto follow = [&](std::map<PageId, Hash>& hashes, const trace::PageChange& change,
                            const Hash& first) {
      const PageId page{change.resource, change.page};
      Hash& hash = hashes.try_emplace(page, first).first->second;
      changed[page] |= difference(hash, change.hash);
      hash = change.hash;
    };
    for (const trace::PageChange& change : step.changes)
      follow(contents, change, state_.live(change.resource).page(change.page));
    if (poison_.use() != Poison::Use::apply) continue;
    for (const trace::PageChange& mask : step.unwritten)
      follow(masks, mask, poison_.mask_hash({mask.resource, mask.page}));
  }
  return changes;
}

void Holes::note(const trace::Event& event, bool executed) {
  const auto take = [&](const std::vector<trace::PageChange>& changes) {
    for (const trace::PageChange& change : changes) {
      const auto holes = pages_.find({change.resource, change.page});
      if (holes == pages_.end()) continue;
      const Bits changed =
          whole_words(difference(state_.live(change.resource).page(change.page), change.hash));
      if ((holes->second.bits &= ~(executed ? changed : hull(changed))).none()) pages_.erase(holes);
    }
  };
  if (const auto* step = std::get_if<trace::Step>(&event)) take(step->changes);
  if (const auto* contents = std::get_if<trace::Contents>(&event)) take(contents->pages);
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) erase_pages_of(destroy->id, pages_);
}

void Holes::open(const ByteSet& bytes, const std::string& owner) {
  for (const auto& [page, bits] : bytes) {
    pages_[page].bits |= whole_words(bits);
    pages_[page].owner = owner;
  }
}

void Holes::close(const ByteSet& bytes) {
  for (const auto& [page, bits] : bytes) {
    const auto holes = pages_.find(page);
    if (holes != pages_.end() && (holes->second.bits &= ~bits).none()) pages_.erase(holes);
  }
}

uint64_t Holes::tensor_end(trace::ResourceId id, uint64_t offset) const {
  const auto next = tensors_.upper_bound({id, offset});
  return next != tensors_.end() && next->first == id ? next->second : state_.live(id).resource.size;
}

std::string Holes::owner_of(trace::ResourceId id, uint64_t start, uint64_t end) const {
  for (auto entry = pages_.lower_bound({id, start / page_size}); entry != pages_.end(); ++entry) {
    const uint64_t base = entry->first.second * page_size;
    if (entry->first.first != id || base >= end || start >= end) break;
    const Bits asked = between(std::max(start, base) - base, std::min(end - base, page_size));
    if ((entry->second.bits & asked).any()) return entry->second.owner;
  }
  return {};
}

bool Holes::apply(const Window& window, MutableByteView bytes) {
  bool changed = false;
  for (uint32_t index = window.first_page; index < window.end_page; ++index) {
    const auto holes = pages_.find({window.resource.id, index});
    if (holes == pages_.end()) continue;
    const MutableByteView page = window.page(bytes, index);
    for (size_t at = 0; at < page.size(); ++at) {
      if (holes->second.bits[at]) page[at] = filler_at(at);
    }
    changed = true;
  }
  return changed;
}

bool Holes::undo(const Window& window, ByteView golden, MutableByteView actual) {
  for (uint32_t index = window.first_page; index < window.end_page; ++index) {
    if (const auto holes = pages_.find({window.resource.id, index}); holes != pages_.end())
      remove_filler(holes->second.bits, window.page(golden, index), window.page(actual, index));
  }
  return !pages_.empty();
}

}  // namespace lockstep::replay
