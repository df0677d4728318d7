#include "replay/memory/memory.h"

#include <algorithm>
#include <utility>

#include "engine/common/pinning.h"
#include "replay/check/drift.h"
#include "replay/memory/boxes.h"
#include "replay/memory/exposed.h"
#include "trace/describe.h"

namespace lockstep::replay {

using trace::page_size;

/// In bytes. A smaller one would not win back the cost of pinning memory, or of reading ahead.
constexpr uint64_t large_window = 1 << 20;

void count_pages(compare::Difference& difference, const std::optional<compare::PixelGrid>& grid,
                 std::ranges::subrange<TouchedPages::mapped_type::iterator> pages, ThreadPool& pool) {
  std::vector<std::pair<uint32_t, const TouchedPage*>> wanted;
  for (auto& [index, page] : pages) {
    if (std::exchange(page.is_uncounted, false)) wanted.emplace_back(index, &page);
  }
  std::vector<compare::ByteCounts> counts(wanted.size());
  pool.for_each(wanted.size(), [&](size_t nth) {
    const TouchedPage& page = *wanted[nth].second;
    counts[nth] = count_bytes(grid, page.golden.view(), page.actual.view());
  });
  for (size_t nth = 0; nth < wanted.size(); ++nth) {
    const auto [index, page] = wanted[nth];
    add_differing_bytes(difference, grid, index * page_size, page->golden.view(), page->actual.view(),
                        counts[nth]);
  }
}

Memory::Memory(const Replica& replica, Poison::Use poison_use)
    : engine_(replica.engine),
      reader_(replica.reader),
      state_(replica.state),
      placement_(replica.placement),
      moved_words_(placement_.relocation(), pool_),
      poison_(reader_, poison_use),
      holes_(reader_, state_, poison_) {}

std::vector<Window> Memory::windows(const trace::Resource& resource, const std::set<uint32_t>& pages) const {
  return Window::over(resource, pages, placement_.relocation().may_alter(resource));
}

MutableByteView Memory::staging(uint64_t size) {
  if (size < large_window) return unpinned_.take(size);
  if (!pinned_) {
    auto* pinning = dynamic_cast<engine::Pinning*>(&engine_);
    pinned_ = pinning != nullptr ? pinning->pin(Window::most_bytes) : nullptr;
  }
  return *pinned_ ? MutableByteView(static_cast<uint8_t*>(pinned_->get()), size) : unpinned_.take(size);
}

void Memory::read_actual(const Window& window, MutableByteView into) {
  engine_.read(window.resource.id, window.start, into);
  pages_read_back_ += window.end_page - window.first_page;
}

SharedPage Memory::golden_at_hand(const PageId& page, const Hash& hash) {
  const SharedPage seen = last_seen_.find(page).golden_if(hash);
  return seen.empty() ? read_ahead_.golden(page, hash) : seen;
}

void Memory::read_golden(const Window& window, MutableByteView into) {
  const trace::LiveResource& live = state_.live(window.resource.id);
  window.read(reader_, live, pool_, into, [&](uint32_t index) {
    return golden_at_hand({window.resource.id, index}, live.page(index)).view();
  });
}

void Memory::note(const trace::Event& event, bool executed) {
  holes_.note(event, executed);
  poison_.follow(event);
  if (const auto* step = std::get_if<trace::Step>(&event)) read_ahead_.note(*step);
  if (executed) return;
  const auto add_inputs = [&](const std::vector<trace::PageChange>& changes) {
    for (const trace::PageChange& change : changes) inputs_[change.resource].insert(change.page);
  };
  add_inputs(poison_.note(event));
  if (const auto* contents = std::get_if<trace::Contents>(&event)) {
    for (const trace::PageChange& input : contents->pages) note_overwritten(input);
    add_inputs(contents->pages);
  }
  if (const auto* step = std::get_if<trace::Step>(&event)) {
    overwritten_.clear();
    add_inputs(step->changes);
  }
  if (const auto* resource = std::get_if<trace::Resource>(&event)) {
    const trace::LiveResource* alias = state_.alias_of(*resource);
    if (alias != nullptr && placement_.has_resource(resource->id)) inherit(resource->id, alias->resource.id);
    // Unlike other resources, a variable need not start as zeros on the engine.
    if (resource->kind != trace::ResourceKind::variable || !placement_.has_resource(resource->id)) return;
    for (uint32_t page = 0; page < trace::page_count(resource->size); ++page)
      inputs_[resource->id].insert(page);
  }
  if (const auto* destroy = std::get_if<trace::DestroyResource>(&event)) {
    actual_.erase(destroy->id);
    inputs_.erase(destroy->id);
    drifted_.erase(destroy->id);
    overwritten_.erase(destroy->id);
    read_back_.erase(destroy->id);
    last_seen_.forget_resource(destroy->id);
  }
}

void Memory::note_overwritten(const trace::PageChange& input) {
  const auto [id, page, hash] = input;
  if (!is_exposed(id, state_)) return;
  const auto read = read_back_.find(id);
  const Hash before =
      read == read_back_.end() ? state_.live(id).page(page) : std::exchange(read->second.at(page), hash);
  const auto pending = inputs_.find(id);
  if ((pending == inputs_.end() || !pending->second.contains(page)) && reader_.has_page(before))
    overwritten_[id].emplace(page, before);
}

bool Memory::carry_drift(const Window& window, MutableByteView bytes) {
  const trace::ResourceId id = window.resource.id;
  const auto overwritten = overwritten_.find(id);
  const auto drifted = drifted_.find(id);
  if (overwritten == overwritten_.end() || drifted == drifted_.end()) return false;
  std::vector<uint32_t> pages;
  for (uint32_t index = window.first_page; index < window.end_page; ++index) {
    if (overwritten->second.contains(index) && drifted->second.contains(index)) pages.push_back(index);
  }
  if (pages.empty()) return false;

  const trace::LiveResource& live = state_.live(id);
  trace::LiveResource earlier{live.resource, {}};
  for (uint64_t index = window.start / page_size; index < trace::page_count(window.end); ++index) {
    const auto old = overwritten->second.find(index);
    earlier.set_page(index, old == overwritten->second.end() ? live.page(index) : old->second);
  }
  Bytes before = window.read(reader_, earlier, pool_);
  if (placement_.relocation().may_alter(live.resource)) placement_.relocation().to_engine(before);
  Bytes actual(window.size());
  read_actual(window, actual);
  for (const uint32_t index : pages) {
    apply_input(window.page(before, index), window.page(bytes, index), window.page(actual, index));
    std::ranges::copy(window.page(actual, index), window.page(bytes, index).begin());
  }
  return true;
}

void Memory::inherit(trace::ResourceId id, trace::ResourceId alias) {
  unseen_changes_ = true;
  collect_unseen_changes();
  drifted_.erase(id);
  for (PageSets* sets : {&inputs_, &drifted_}) {
    if (sets->contains(alias)) (*sets)[id] = sets->at(alias);
  }
  if (overwritten_.contains(alias)) overwritten_[id] = overwritten_.at(alias);
  if (read_back_.contains(alias)) read_back_[id] = read_back_.at(alias);
}

PageSets Memory::take_engine_changes(bool are_compared) {
  PageSets changed;
  for (const trace::PageChange& change : engine_.changed_pages()) {
    actual_[change.resource].set_page(change.page, change.hash);
    changed[change.resource].insert(change.page);
    if (!are_compared) last_seen_.forget_actual({change.resource, change.page});
  }
  return changed;
}

void Memory::write_golden(const PageSets& pages) {
  std::vector<trace::PageChange> written;
  for (const auto& [id, indices] : pages) {
    if (!placement_.has_resource(id)) continue;
    const trace::LiveResource& live = state_.live(id);
    for (const uint32_t index : indices) {
      if (!reader_.has_page(live.page(index)))
        fail<Unsupported>("the trace lacks a page of {}", describe(live.resource));
    }
    for (const Window& window : windows(live.resource, indices)) {
      const MutableByteView bytes = staging(window.size());
      read_golden(window, bytes);
      bool altered = false;
      for (Layer* layer : apply_order_) altered |= layer->apply(window, bytes);
      altered |= carry_drift(window, bytes);
      engine_.write(id, window.first_page * page_size, window.pages(bytes));
      for (uint32_t index = window.first_page; index < window.end_page; ++index)
        written.push_back({id, index, live.page(index)});
      const auto pages_written = std::span(written).last(window.end_page - window.first_page);
      pool_.for_each(altered ? pages_written.size() : 0, [&](size_t nth) {
        pages_written[nth].hash = trace::hash_page(window.page(bytes, pages_written[nth].page));
      });
    }
  }
  confirm_writes(written);
}

/// The invariant rests on these writes, so the engine is not trusted with them.
void Memory::confirm_writes(const std::vector<trace::PageChange>& written) {
  PageSets changed = take_engine_changes();
  for (const trace::PageChange& page : written) {
    if (actual_[page.resource].page(page.page) != page.hash) {
      fail<Unsupported>("the engine does not keep what is written to {}",
                        describe(state_.live(page.resource).resource));
    }
    changed[page.resource].erase(page.page);
  }
  for (const auto& [id, indices] : changed) {
    if (indices.empty()) continue;
    inputs_[id].insert(indices.begin(), indices.end());
    fail<Unsupported>("{} changed on the engine outside any step", describe(state_.live(id).resource));
  }
}

void Memory::mark_dirty(const trace::Step& step) {
  for (const trace::PageChange& change : step.changes) drifted_[change.resource].insert(change.page);
  for (const trace::PageChange& mask : poison_.note(step)) drifted_[mask.resource].insert(mask.page);
  unseen_changes_ = true;
}

TouchedPages Memory::take_changes() {
  TouchedPages found;
  for (auto& [id, pages] : take_engine_changes()) {
    for (const uint32_t page : pages) found[id][page].differs = true;
    drifted_[id].merge(pages);
  }
  return found;
}

void Memory::collect_unseen_changes() {
  if (!unseen_changes_) return;
  for (auto& [id, pages] : take_engine_changes()) drifted_[id].merge(pages);
  unseen_changes_ = false;
}

bool Memory::may_have_drift() const {
  return unseen_changes_ ||
         std::ranges::any_of(drifted_, [](const auto& entry) { return !entry.second.empty(); });
}

bool Memory::may_have_drift(trace::ResourceId id, uint64_t start, uint64_t end) const {
  if (unseen_changes_) return true;
  const auto pages = drifted_.find(id);
  if (pages == drifted_.end()) return false;
  const auto next = pages->second.lower_bound(start / page_size);
  return next != pages->second.end() && *next * page_size < end;
}

const trace::LiveResource& Memory::on_engine(trace::ResourceId id) {
  collect_unseen_changes();
  return actual_[id];
}

void Memory::load_inputs(bool keep_drift) {
  if (!keep_drift) overwritten_.clear();
  if (inputs_.empty()) return;
  collect_unseen_changes();
  write_golden(PageSets(inputs_));
  inputs_.clear();
  overwritten_.clear();
}

void Memory::restore_golden() {
  collect_unseen_changes();
  for (auto& [id, pages] : drifted_) inputs_[id].merge(pages);
  drifted_.clear();
  load_inputs(false);
}

void Memory::lift_poison(Poison::Lift wanted) {
  PageSets masked;
  for (const auto& [id, page] : poison_.lift(std::move(wanted))) masked[id].insert(page);
  if (masked.empty()) return;
  collect_unseen_changes();
  std::vector<trace::PageChange> written;
  for (const auto& [id, pages] : masked) {
    if (!placement_.has_resource(id)) continue;
    for (const Window& window : Window::over(state_.live(id).resource, pages, false)) {
      Bytes bytes(window.size());
      engine_.read(id, window.start, bytes);
      poison_.switch_over(window, bytes);
      engine_.write(id, window.start, bytes);
      for (uint32_t index = window.first_page; index < window.end_page; ++index)
        written.push_back({id, index, trace::hash_page(window.page(bytes, index))});
    }
  }
  confirm_writes(written);
}

void Memory::compare_window(const Window& window, const PageRun& run, size_t place,
                            compare::Difference& difference, TouchedPages::mapped_type& found) {
  const trace::Resource& resource = window.resource;
  const trace::LiveResource& live = state_.live(resource.id);
  const std::optional<compare::PixelGrid> grid = pixel_grid(resource, state_);
  const MutableByteView actual = staging(window.size());
  read_actual(window, actual);
  const bool layers_need_golden =
      std::ranges::any_of(undo_order_, [&](const Layer* layer) { return layer->needs_golden(resource); });
  const MutableByteView golden = golden_.take(layers_need_golden ? window.size() : 0);
  if (layers_need_golden) read_golden(window, golden);
  const auto golden_page = [&](uint32_t index) {
    if (SharedPage page = golden_at_hand({resource.id, index}, live.page(index)); !page.empty()) return page;
    if (layers_need_golden) return SharedPage(window.page(golden, index));
    return SharedPage([&](MutableByteView page) { reader_.read_page(live.page(index), page); });
  };
  // Where the golden is only a hash, nothing says which words were pointers: all that look so are mapped
  // back.
  Bytes mapped_back;
  if (reader_.header().goldens != trace::Goldens::steps && placement_.relocation().may_alter(resource)) {
    mapped_back.assign(actual.begin(), actual.end());
    placement_.relocation().to_recorded(mapped_back);
  }
  bool altered = false;
  for (Layer* layer : undo_order_) altered |= layer->undo(window, golden, actual);
  const trace::LiveResource& hashed = actual_[resource.id];

  pool_.for_each(window.end_page - window.first_page, [&](size_t nth) {
    const uint32_t index = window.first_page + nth;
    const ByteView got = window.page(actual, index);
    const bool has_golden = reader_.has_page(live.page(index));
    // Where the bytes are compared too, the engine's hash decides nothing here, and serves as their digest.
    const Hash digest = has_golden && !altered && mapped_back.empty()
                            ? hashed.page(index)
                            : trace::hash_page(mapped_back.empty() ? got : window.page(mapped_back, index));
    if (digest == live.page(index)) return;
    TouchedPage& page = found.at(index);
    if (has_golden) {
      SharedPage kept = golden_page(index).first(got.size());
      const ByteView expected = kept.view();
      if (std::memcmp(expected.data(), got.data(), got.size()) == 0) return;
      page.is_uncounted = true;
      page.actual = run.fill(place + nth, [&](MutableByteView to) { copy_bytes(got, to); }).first(got.size());
      page.golden = std::move(kept);
      page.poisoned = poison_.count_left(resource.id, index, expected, got);
      page.last_seen = last_seen_.find({resource.id, index});
      using enum TouchedPage::Novelty;
      if (page.novelty == unknown && !page.last_seen.actual.empty())
        page.novelty = page.last_seen.explains(expected, got) ? none : some;
    }
    page.digest = digest;
    page.differs = true;
  });

  const auto end = found.lower_bound(window.end_page);
  for (auto entry = found.find(window.first_page); entry != end; ++entry) {
    TouchedPage& page = entry->second;
    if (!page.differs) continue;
    if (page.actual.empty()) {
      add_differing_hash(difference, entry->first * page_size);
      continue;
    }
    if (difference.differing_bytes == 0) count_pages(difference, grid, {entry, std::next(entry)}, pool_);
    if ((bytes_kept_ += page.actual.size()) <= most_bytes_measured) continue;
    if (page.is_uncounted) count_pages(difference, grid, {entry, end}, pool_);
    page.actual = page.golden = {};
  }
}

std::vector<compare::Difference> Memory::compare_step(const trace::Step& step, const PageSets& also,
                                                      TouchedPages& found) {
  bytes_kept_ = 0;
  PageSets touched = take_engine_changes(true);
  for (const trace::PageChange& change : step.changes) touched[change.resource].insert(change.page);
  for (const auto& [id, pages] : also) touched[id].insert(pages.begin(), pages.end());
  if (poison_.use() == Poison::Use::apply) {
    poison_.set(step.unwritten);
    for (const trace::PageChange& mask : step.unwritten) touched[mask.resource].insert(mask.page);
  }
  // Should the engine fail below, these pages must not pass for golden.
  for (const auto& [id, pages] : touched) {
    std::set<uint32_t>& drifted = drifted_[id];
    TouchedPages::mapped_type& own = found[id];
    for (const uint32_t page : pages) {
      const bool was_golden = drifted.insert(page).second && !unseen_changes_;
      own[page].novelty = was_golden ? TouchedPage::Novelty::some : TouchedPage::Novelty::unknown;
    }
  }

  std::vector<compare::Difference> differences;
  for (const auto& [id, pages] : touched) {
    placement_.require_resource(id);
    const trace::LiveResource& live = state_.live(id);
    std::set<uint32_t> unequal;
    for (const uint32_t page : pages) {
      if (actual_[id].page(page) != live.page(page)) {
        unequal.insert(page);
      } else {
        for (Layer* layer : undo_order_) layer->note_golden({id, page});
      }
    }
    compare::Difference difference{.resource = id};
    const PageRun run(unequal.size());
    size_t place = 0;
    for (const Window& window : windows(live.resource, unequal)) {
      compare_window(window, run, place, difference, found[id]);
      place += window.end_page - window.first_page;
    }
    for (const auto& [index, page] : found[id]) {
      if (!page.differs) drifted_[id].erase(index);
      if (page.actual.empty()) {
        last_seen_.forget({id, index});
      } else {
        last_seen_.keep({id, index}, {live.page(index), page.golden, page.actual});
      }
    }
    if (drifted_[id].empty()) drifted_.erase(id);
    if (!difference.found()) continue;
    difference.label = describe(live.resource);
    differences.push_back(std::move(difference));
  }
  if (bytes_kept_ >= large_window) read_ahead_.start(last_seen_);
  return differences;
}

Bytes Memory::upload_data(const trace::Copy& upload) {
  Bytes bytes = reader_.read_blob(upload.host_data);
  moved_words_.apply_to_upload(upload, state_.live(upload.to.resource).resource, bytes);
  return bytes;
}

std::optional<compare::Difference> Memory::check_readback(const trace::Copy& readback,
                                                          MutableByteView actual) {
  const trace::ResourceId id = readback.from.resource;
  const std::vector<Hash>& hashes = readback.host_data.pages;
  if (reader_.header().goldens == trace::Goldens::readbacks && is_exposed(id, state_) &&
      readback.extent.bytes() == state_.live(id).resource.size) {
    read_back_[id] = hashes;
  }

  poison_.undo_in_readback(readback, actual);
  size_t equal = 0;
  while (equal < hashes.size() && trace::hash_page(trace::page_of(actual, equal)) == hashes[equal]) ++equal;
  if (equal == hashes.size()) return std::nullopt;

  const MutableByteView golden = golden_.take(actual.size());
  read_blob(reader_, readback.host_data, pool_, golden, [&](uint32_t index) {
    return last_seen_.find({id, index}).golden_if(hashes[index]).view();
  });
  return compare_host_data(readback, state_, placement_.relocation(), golden, actual, pool_);
}

}  // namespace lockstep::replay
