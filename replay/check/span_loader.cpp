#include "replay/check/span_loader.h"

#include <algorithm>

#include "compare/chunks.h"

namespace lockstep::replay {

using trace::page_size;

/// What is known of one page without reading the trace.
struct SpanLoader::Page {
  uint32_t index = 0;
  Hash now;
  Hash before;
  bool is_stored = false;                       ///< The trace has both.
  ByteView golden;                              ///< Empty if it must be read.
  ByteView golden_before;                       ///< Likewise.
  ByteView actual;                              ///< Empty if it is the golden.
  const ToleratedDrift::Page* drift = nullptr;  ///< Null if the engine held the golden before the step.
};

void SpanLoader::remember_before(const trace::Step& step) {
  before_.clear();
  for (const trace::PageChange& change : step.changes)
    before_.push_back({{change.resource, change.page}, state_.live(change.resource).page(change.page)});
  std::ranges::sort(before_);
}

/// A page that neither side touched counts as golden, but for tolerated drift.
SpanLoader::Page SpanLoader::find(const PageId& id, const TouchedPages::mapped_type& touched) const {
  Page page{id.second, state_.live(id.first).page(id.second)};
  const auto changed = std::ranges::lower_bound(before_, std::pair(id, Hash()));
  page.before = changed != before_.end() && changed->first == id ? changed->second : page.now;
  page.is_stored = reader_.has_page(page.now) && reader_.has_page(page.before);
  page.drift = drift_.find(id.first, id.second);

  const auto found = touched.find(id.second);
  if (found == touched.end()) {
    if (page.drift != nullptr) page.actual = page.drift->actual.view();
  } else if (found->second.differs) {
    page.golden = found->second.golden.view();
    page.golden_before = found->second.last_seen.golden_if(page.before).view();
    page.actual = found->second.actual.view();
  }
  return page;
}

std::optional<SparseSpan> SpanLoader::load(trace::ResourceId id, const ByteRanges& parts,
                                           const TouchedPages::mapped_type& touched,
                                           const std::optional<ByteRanges>& spared) {
  // Only the last page of the last part can be short.
  std::vector<Page> pages;
  uint64_t size = 0;
  for (const auto& [start, end] : parts) {
    for (uint32_t index = start / page_size; index < trace::page_count(end); ++index)
      pages.push_back({index});
    size += end - start;
  }
  compare::for_each_chunk(&pool_, pages.size(), 64, [&](uint64_t first, uint64_t end) {
    for (Page& page : std::span(pages).subspan(first, end - first)) page = find({id, page.index}, touched);
  });
  if (!std::ranges::all_of(pages, &Page::is_stored)) return std::nullopt;

  // A side that lies end to end already needs no room here, unless it is to be changed.
  const auto room_for = [&](ByteView Page::*side, Scratch& scratch, bool may_borrow) {
    const auto are_apart = [&](const Page& one, const Page& next) {
      return std::to_address((one.*side).end()) != (next.*side).data();
    };
    const bool is_whole =
        may_borrow && std::ranges::none_of(pages, [&](const Page& page) { return (page.*side).empty(); }) &&
        std::ranges::adjacent_find(pages, are_apart) == pages.end();
    const MutableByteView room = scratch.take(is_whole ? 0 : size);
    return std::pair(room, is_whole ? ByteView((pages.front().*side).data(), size) : room);
  };
  const auto golden = room_for(&Page::golden, sides_[0], true);
  const auto golden_before = room_for(&Page::golden_before, sides_[2], true);
  const bool has_drift = std::ranges::any_of(pages, [](const Page& page) { return page.drift != nullptr; });
  const auto actual = room_for(&Page::actual, sides_[1], spared && !has_drift);
  const Span span{parts.front().first,
                  golden.second,
                  actual.second,
                  golden_before.second,
                  sides_[3].take(has_drift ? size : 0),
                  actual.first};
  if (golden.first.empty() && golden_before.first.empty() && actual.first.empty())
    return SparseSpan(span, parts);

  pool_.for_each(pages.size(), [&](size_t nth) {
    const Page& page = pages[nth];
    Span into = span.page(nth);
    into.start = page.index * page_size;
    const auto load_golden = [&](const Hash& hash, ByteView at_hand, MutableByteView room) {
      if (room.empty()) return;
      room = room.subspan(nth * page_size, into.golden.size());
      if (at_hand.empty()) return reader_.read_page(hash, room);
      copy_bytes(at_hand, room);
    };
    load_golden(page.now, page.golden, golden.first);
    load_golden(page.before, page.before == page.now ? into.golden : page.golden_before, golden_before.first);
    const ByteView now = page.actual.empty() ? into.golden : page.actual;
    const ByteView before = page.drift != nullptr ? page.drift->actual.view() : into.golden_before;
    if (page.drift != nullptr && spared) return page.drift->copy_hiding(now, before, into, *spared);
    if (!into.own_actual.empty()) copy_bytes(now, into.own_actual);
    if (has_drift) copy_bytes(before, into.actual_before);
  });
  return SparseSpan(span, parts);
}

Span SpanLoader::load_readback(const trace::Copy& readback, MutableByteView received, bool with_before) {
  const MutableByteView golden = sides_[0].take(received.size());
  const MutableByteView zeros = sides_[2].take(with_before ? received.size() : 0);
  read_blob(reader_, readback.host_data, pool_, golden, [&](uint32_t index) {
    // The drift has not taken this step in yet, so only a hash tells that its golden is the one wanted.
    const ToleratedDrift::Page* page = drift_.find(readback.from.resource, index);
    const ByteView known = page != nullptr ? page->golden.view() : ByteView();
    return !known.empty() && trace::hash_page(known) == readback.host_data.pages.at(index) ? known
                                                                                           : ByteView();
  });
  std::ranges::fill(zeros, 0);
  return {0, golden, received, zeros, {}, received};
}

}  // namespace lockstep::replay
