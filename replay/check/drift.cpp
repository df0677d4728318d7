#include "replay/check/drift.h"

#include <algorithm>
#include <cstring>

#include "replay/memory/boxes.h"
#include "replay/memory/layer.h"

namespace lockstep::replay {

using trace::page_size;

void apply_input(ByteView before, ByteView after, MutableByteView actual) {
  for (size_t at = 0; at < actual.size(); at += sizeof(uint32_t)) {
    const size_t size = std::min(sizeof(uint32_t), actual.size() - at);
    if (std::memcmp(&before[at], &after[at], size) != 0) std::memcpy(&actual[at], &after[at], size);
  }
}

void ToleratedDrift::Page::mark_unjudged(const Page* old, bool accepted) {
  const bool had_any = old != nullptr && !old->unjudged.empty();
  if (accepted && !had_any) return;
  unjudged.resize(actual.size());
  for (size_t at = 0; at < actual.size(); at += unit) {
    const size_t size = std::min<size_t>(unit, actual.size() - at);
    const auto same = [&](const Bytes& one, const Bytes& other) {
      return std::memcmp(&one[at], &other[at], size) == 0;
    };
    if (same(actual, golden)) continue;
    const bool untouched = old != nullptr && same(actual, old->actual) && same(golden, old->golden);
    for (size_t byte = at; byte < at + size; ++byte)
      unjudged[byte] = untouched ? had_any && old->unjudged[byte] : !accepted;
  }
}

const ToleratedDrift::Page* ToleratedDrift::find(trace::ResourceId id, uint64_t page) const {
  const auto found = pages_.find({id, page});
  return found == pages_.end() ? nullptr : &found->second;
}

void ToleratedDrift::note(const trace::Event& event) {
  const auto overwrite = [&](const std::vector<trace::PageChange>& changes) {
    for (const trace::PageChange& change : changes) forget(change.resource, change.page);
  };
  if (const auto* contents = std::get_if<trace::Contents>(&event)) overwrite(contents->pages);
  if (const auto* step = std::get_if<trace::Step>(&event)) overwrite(step->changes);
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) erase_pages_of(destroy->id, pages_);
}

void ToleratedDrift::take_input(trace::ResourceId id, uint64_t index, Bytes golden) {
  Page& page = pages_.at({id, index});
  apply_input(page.golden, golden, page.actual);
  page.golden = std::move(golden);
  if (page.actual == page.golden) forget(id, index);
}

void ToleratedDrift::hide_untouched(trace::ResourceId id, Span& span,
                                    const std::vector<std::pair<uint64_t, uint64_t>>& spared) const {
  for (uint64_t start = span.start; start < span.end(); start += page_size) {
    const Page* page = find(id, start / page_size);
    if (page == nullptr) continue;
    for (uint64_t at = 0; at < page->actual.size(); at += page->unit) {
      const size_t size = std::min(page->unit, page->actual.size() - at);
      const uint64_t place = start - span.start + at;
      if (std::memcmp(&span.actual[place], &page->actual[at], size) != 0 ||
          std::memcmp(&span.golden[place], &page->golden[at], size) != 0) {
        continue;
      }
      const auto holds = [&](const auto& range) {
        return range.first < start + at + size && start + at < range.second;
      };
      if (std::ranges::any_of(spared, holds)) continue;
      std::memcpy(&span.actual[place], &page->golden[at], size);
      std::memcpy(&span.actual_before[place], &page->golden[at], size);
    }
  }
}

uint64_t ToleratedDrift::hide_copied(const trace::Copy& copy, Span& target) const {
  const trace::Extent& extent = copy.extent;
  if (pages_.empty() || extent.bytes() == 0) return 0;
  uint64_t unit = 0;
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    const uint64_t row_at = row_start(copy.to, extent, row);
    const uint64_t end = std::min(row_at + extent.width, target.end());
    for (uint64_t to = std::max(row_at, target.start), size = 0; to < end; to += size) {
      const uint64_t from = row_start(copy.from, extent, row) + (to - row_at);
      size = std::min(end - to, page_size - from % page_size);
      const Page* page = find(copy.from.resource, from / page_size);
      uint8_t* actual = &target.actual[to - target.start];
      const uint8_t* golden = &target.golden[to - target.start];
      if (page == nullptr || std::memcmp(actual, golden, size) == 0 ||
          std::memcmp(actual, &page->actual[from % page_size], size) != 0 ||
          std::memcmp(golden, &page->golden[from % page_size], size) != 0) {
        continue;
      }
      if (page->unjudged.empty()) {
        std::memcpy(actual, golden, size);
      } else {
        for (uint64_t at = 0; at < size; ++at) {
          if (!page->unjudged[from % page_size + at]) actual[at] = golden[at];
        }
      }
      unit = std::max(unit, page->unit);
    }
  }
  return unit;
}

}  // namespace lockstep::replay
