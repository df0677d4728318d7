#include "replay/check/drift.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "compare/chunks.h"
#include "compare/metrics/vector.h"
#include "image/element_codec.h"
#include "replay/memory/boxes.h"
#include "replay/memory/layer.h"

namespace lockstep::replay {

using trace::page_size;

namespace {

/// One page after a step, and what both sides held there when its drift was accepted.
struct PageSides {
  const uint8_t* golden;
  const uint8_t* actual;
  const uint8_t* actual_before;
  const uint8_t* old_golden;
  const uint8_t* old_actual;

  bool is_untouched(size_t at, size_t size) const {
    return std::memcmp(actual + at, old_actual + at, size) == 0 &&
           std::memcmp(golden + at, old_golden + at, size) == 0;
  }
};

template <class Word>
void hide_words(PageSides page, size_t size, uint8_t* __restrict actual, uint8_t* __restrict actual_before) {
  for (size_t nth = 0; nth < size / sizeof(Word); ++nth) {
    const size_t at = nth * sizeof(Word);
    const auto expected = load<Word>(page.golden + at);
    const auto found = load<Word>(page.actual + at);
    const auto before = load<Word>(page.actual_before + at);
    const Word changes =
        (expected ^ load<Word>(page.old_golden + at)) | (found ^ load<Word>(page.old_actual + at));
    store<Word>(actual + at, image::choose(changes == 0, expected, found));
    store<Word>(actual_before + at, image::choose(changes == 0, expected, before));
  }
}

/// Copies whole values to the span, hiding each that is untouched. Returns how many bytes it has dealt with.
size_t hide_all(const PageSides& page, size_t size, uint64_t unit, const Span& span) {
  const auto run = [&]<class Word>(Word) {
    compare::vectorized<hide_words<Word>>(page, size, span.own_actual.data(), span.actual_before.data());
    return round_down(size, unit);
  };
  switch (unit) {
    case 1: return run(uint8_t());
    case 2: return run(uint16_t());
    case 4: return run(uint32_t());
    case 8: return run(uint64_t());
    default: return 0;
  }
}

}  // namespace

Span Span::part(uint64_t offset, uint64_t size) const {
  const auto of = [&](auto side) { return side.empty() ? side : side.subspan(offset, size); };
  return {start + offset, of(golden), of(actual), of(golden_before), of(actual_before), of(own_actual)};
}

Span Span::page(uint64_t nth) const {
  return part(nth * page_size, std::min(page_size, golden.size() - nth * page_size));
}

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
  const auto same = [](const SharedPage& one, const SharedPage& other, size_t at, size_t size) {
    return std::memcmp(&one.view()[at], &other.view()[at], std::min(size, one.size() - at)) == 0;
  };
  constexpr size_t block = 256;
  for (size_t start = 0; start < actual.size(); start += block) {
    if (same(actual, golden, start, block)) continue;
    for (size_t at = start; at < std::min(start + block, actual.size()); at += unit) {
      if (same(actual, golden, at, unit)) continue;
      const bool untouched =
          old != nullptr && same(actual, old->actual, at, unit) && same(golden, old->golden, at, unit);
      for (size_t byte = at; byte < std::min<size_t>(at + unit, actual.size()); ++byte)
        unjudged[byte] = untouched ? had_any && old->unjudged[byte] : !accepted;
    }
  }
}

void ToleratedDrift::Page::copy_hiding(ByteView now, ByteView before, const Span& span,
                                       const ByteRanges& spared) const {
  const uint64_t start = span.start;
  const size_t size = actual.size();
  const auto is_spared = [&](uint64_t from, uint64_t to) {
    return std::ranges::any_of(spared,
                               [&](const auto& range) { return range.first < to && from < range.second; });
  };
  const auto holds_page = [&](const auto& range) {
    return range.first <= start && start + size <= range.second;
  };
  const PageSides sides{span.golden.data(), now.data(), before.data(), golden.view().data(),
                        actual.view().data()};
  const size_t done = is_spared(start, start + size) ? 0 : hide_all(sides, size, unit, span);
  copy_bytes(now.subspan(done), span.own_actual.subspan(done));
  copy_bytes(before.subspan(done), span.actual_before.subspan(done));
  if (std::ranges::any_of(spared, holds_page)) return;
  for (size_t at = done; at < size; at += unit) {
    const size_t bytes = std::min(unit, size - at);
    if (!sides.is_untouched(at, bytes) || is_spared(start + at, start + at + bytes)) continue;
    for (const MutableByteView side : {span.own_actual, span.actual_before})
      std::memcpy(&side[at], &span.golden[at], bytes);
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

void ToleratedDrift::take_input(trace::ResourceId id, uint64_t index, ByteView golden) {
  Page& page = pages_.at({id, index});
  Bytes actual(page.actual.view().begin(), page.actual.view().end());
  apply_input(page.golden.view(), golden, actual);
  if (std::ranges::equal(actual, golden)) return forget(id, index);
  page.golden = SharedPage(golden);
  page.actual = SharedPage(actual);
}

void ToleratedDrift::hide_untouched(trace::ResourceId id, const Span& span, const ByteRanges& spared) const {
  const Page* page = find(id, span.start / page_size);
  if (page == nullptr) return;
  page->copy_hiding(SharedPage(span.actual).view(), SharedPage(span.actual_before).view(), span, spared);
}

uint64_t ToleratedDrift::hide_copied(const trace::Copy& copy, const Span& target, ThreadPool& pool) const {
  const trace::Extent& extent = copy.extent;
  if (pages_.empty() || extent.bytes() == 0) return 0;
  const auto hide_in_row = [&](uint64_t row) {
    uint64_t unit = 0;
    const uint64_t row_at = row_start(copy.to, extent, row);
    const uint64_t end = std::min(row_at + extent.width, target.end());
    for (uint64_t to = std::max(row_at, target.start), size = 0; to < end; to += size) {
      const uint64_t from = row_start(copy.from, extent, row) + (to - row_at);
      size = std::min(end - to, page_size - from % page_size);
      const Page* page = find(copy.from.resource, from / page_size);
      uint8_t* actual = &target.own_actual[to - target.start];
      const uint8_t* golden = &target.golden[to - target.start];
      if (page == nullptr || std::memcmp(actual, golden, size) == 0 ||
          std::memcmp(actual, &page->actual.view()[from % page_size], size) != 0 ||
          std::memcmp(golden, &page->golden.view()[from % page_size], size) != 0) {
        continue;
      }
      if (page->unjudged.empty()) {
        std::memcpy(actual, golden, size);
      } else {
        for (uint64_t at = 0; at < size; ++at) {
          if (actual[at] != golden[at] && !page->unjudged[from % page_size + at]) actual[at] = golden[at];
        }
      }
      unit = std::max(unit, page->unit);
    }
    return unit;
  };
  // Threads may share the rows only if no two of those overlap.
  const trace::Place& to = copy.to;
  const bool are_apart =
      to.on_host() ||
      (to.row_pitch >= extent.width && (extent.depth == 1 || to.slice_pitch / extent.height >= to.row_pitch));
  uint64_t widest = 0;
  std::mutex mutex;
  compare::for_each_chunk(are_apart ? &pool : nullptr, extent.height * extent.depth,
                          ceil_div(compare::chunk_bytes, extent.width), [&](uint64_t first, uint64_t end) {
                            uint64_t unit = 0;
                            for (uint64_t row = first; row < end; ++row)
                              unit = std::max(unit, hide_in_row(row));
                            const std::lock_guard lock(mutex);
                            widest = std::max(widest, unit);
                          });
  return widest;
}

}  // namespace lockstep::replay
