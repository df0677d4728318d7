#include "replay/memory/memory.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "replay/check/drift.h"
#include "replay/memory/boxes.h"
#include "replay/memory/exposed.h"
#include "trace/describe.h"

namespace lockstep::replay {
namespace {

using trace::page_size;

constexpr uint32_t largest_window_pages = 256;

}  // namespace

/// A run of pages, and the bytes around it that words across its edges reach.
struct Memory::Window {
  uint32_t first_page = 0;
  uint32_t end_page = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t resource_size = 0;

  uint64_t size() const { return end - start; }
  /// The pages [first, last) of a buffer that holds the window.
  MutableByteView pages(MutableByteView bytes, uint64_t first, uint64_t last) const {
    return bytes.subspan(first * page_size - start,
                         std::min(last * page_size, resource_size) - first * page_size);
  }
  MutableByteView page(MutableByteView bytes, uint64_t index) const { return pages(bytes, index, index + 1); }
};

std::vector<Memory::Window> Memory::windows(const trace::Resource& resource, const std::set<uint32_t>& pages,
                                            bool margins) {
  std::vector<Window> result;
  for (const uint32_t page : pages) {
    if (result.empty() || result.back().end_page != page ||
        page - result.back().first_page == largest_window_pages) {
      result.push_back({.first_page = page, .resource_size = resource.size});
    }
    result.back().end_page = page + 1;
  }
  for (Window& window : result)
    std::tie(window.start, window.end) =
        bounds_of_pages(resource, window.first_page, window.end_page, margins);
  return result;
}

bool Memory::may_hold_moved_words(const trace::Resource& resource) const {
  return resource.kind != trace::ResourceKind::array && !placement_.relocation().empty();
}

/// Pages of which the trace holds only the hash read as zeros.
Bytes Memory::read_golden(const trace::LiveResource& live, const Window& window) {
  Bytes bytes(window.size());
  const uint64_t first = window.start / page_size;
  pool_.for_each(trace::page_count(window.end) - first, [&](size_t nth) {
    const uint64_t index = first + nth;
    const Hash& hash = live.page(index);
    if (!reader_.has_page(hash)) return;
    std::array<uint8_t, page_size> page;
    reader_.read_page(hash, page);
    const uint64_t from = std::max(window.start, index * page_size);
    const uint64_t to = std::min(window.end, (index + 1) * page_size);
    std::copy_n(&page[from % page_size], to - from, &bytes[from - window.start]);
  });
  return bytes;
}

Bytes Memory::read_actual(trace::ResourceId id, const Window& window) {
  Bytes bytes(window.size());
  engine_.read(id, window.start, bytes);
  pages_read_back_ += window.end_page - window.first_page;
  return bytes;
}

void Memory::note(const trace::Event& event) {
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
    guessed_.erase(destroy->id);
    confirmed_.erase(destroy->id);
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

void Memory::note_readback(const trace::Copy& readback) {
  const trace::ResourceId id = readback.from.resource;
  if (is_exposed(id, state_) && readback.extent.bytes() == state_.live(id).resource.size)
    read_back_[id] = readback.host_data.pages;
}

bool Memory::carry_drift(const trace::LiveResource& live, const Window& window, MutableByteView golden) {
  const trace::ResourceId id = live.resource.id;
  const auto overwritten = overwritten_.find(id);
  const auto drifted = drifted_.find(id);
  if (overwritten == overwritten_.end() || drifted == drifted_.end()) return false;
  std::vector<uint32_t> pages;
  for (uint32_t index = window.first_page; index < window.end_page; ++index) {
    if (overwritten->second.contains(index) && drifted->second.contains(index)) pages.push_back(index);
  }
  if (pages.empty()) return false;

  trace::LiveResource earlier{live.resource, {}};
  for (uint64_t index = window.start / page_size; index < trace::page_count(window.end); ++index) {
    const auto old = overwritten->second.find(index);
    earlier.set_page(index, old == overwritten->second.end() ? live.page(index) : old->second);
  }
  Bytes before = read_golden(earlier, window);
  if (may_hold_moved_words(live.resource)) placement_.relocation().to_engine(before);
  Bytes actual = read_actual(id, window);
  for (const uint32_t index : pages) {
    apply_input(window.page(before, index), window.page(golden, index), window.page(actual, index));
    std::ranges::copy(window.page(actual, index), window.page(golden, index).begin());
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
  if (holds_guesses(alias)) guessed_.insert(id);
}

Memory::PageSets Memory::take_engine_changes() {
  PageSets changed;
  for (const trace::PageChange& change : engine_.changed_pages()) {
    actual_[change.resource].set_page(change.page, change.hash);
    changed[change.resource].insert(change.page);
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
    const bool relocate = may_hold_moved_words(live.resource);
    for (const Window& window : windows(live.resource, indices, relocate)) {
      Bytes bytes = read_golden(live, window);
      if (relocate && placement_.relocation().to_engine(bytes) != 0 &&
          live.resource.kind == trace::ResourceKind::buffer) {
        guessed_.insert(id);
      }
      const bool has_drift = carry_drift(live, window, bytes);
      poison_.overlay(id, window.start, bytes);
      for (uint32_t index = window.first_page; index < window.end_page; ++index)
        holes_.overlay({id, index}, window.page(bytes, index));
      engine_.write(id, window.first_page * page_size,
                    window.pages(bytes, window.first_page, window.end_page));
      for (uint32_t index = window.first_page; index < window.end_page; ++index) {
        const bool altered = relocate || has_drift || poison_.covers(id, index) || holes_.covers({id, index});
        written.push_back(
            {id, index, altered ? trace::hash_page(window.page(bytes, index)) : live.page(index)});
      }
    }
  }

  // The invariant rests on these writes, so the engine is not trusted with them.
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

void Memory::compare_window(const trace::LiveResource& live, const Window& window,
                            compare::Difference& difference, TouchedPages::mapped_type& found) {
  const trace::Resource& resource = live.resource;
  const bool relocated = may_hold_moved_words(resource);
  const std::optional<compare::PixelGrid> grid = pixel_grid(resource, state_);
  Bytes actual = read_actual(resource.id, window);
  Bytes mapped_back;
  if (relocated && reader_.header().goldens != trace::Goldens::steps) {
    mapped_back = actual;
    placement_.relocation().to_recorded(mapped_back);
  }
  Bytes golden = read_golden(live, window);
  if (relocated) placement_.relocation().match_golden(actual, golden);

  for (uint32_t index = window.first_page; index < window.end_page; ++index) {
    holes_.hide({resource.id, index}, window.page(golden, index), window.page(actual, index));
    if (poison_.use() == Poison::Use::learn)
      poison_.learn(resource.id, index, window.page(golden, index), window.page(actual, index));
    poison_.hide(resource.id, index * page_size, window.page(actual, index));
    const Hash digest = trace::hash_page(window.page(mapped_back.empty() ? actual : mapped_back, index));
    if (digest == live.page(index)) continue;
    if (!reader_.has_page(live.page(index))) {
      add_differing_hash(difference, index * page_size);
    } else if (std::ranges::equal(window.page(golden, index), window.page(actual, index))) {
      continue;
    } else {
      add_differing_bytes(difference, grid, index * page_size, window.page(golden, index),
                          window.page(actual, index));
      const ByteView page = window.page(actual, index);
      if ((bytes_kept_ += page.size()) <= most_bytes_measured)
        found[index].actual.assign(page.begin(), page.end());
      found[index].poisoned = poison_.count_left(resource.id, index, window.page(golden, index), page);
    }
    found[index].digest = digest;
    found[index].differs = true;
  }
}

std::vector<compare::Difference> Memory::compare_step(const trace::Step& step, TouchedPages& found) {
  bytes_kept_ = 0;
  PageSets touched = take_engine_changes();
  for (const trace::PageChange& change : step.changes) touched[change.resource].insert(change.page);
  if (poison_.use() == Poison::Use::apply) {
    poison_.set(step.unwritten);
    for (const trace::PageChange& mask : step.unwritten) touched[mask.resource].insert(mask.page);
  }
  // Should the engine fail below, these pages must not pass for golden.
  for (const auto& [id, pages] : touched) drifted_[id].insert(pages.begin(), pages.end());

  std::vector<compare::Difference> differences;
  for (const auto& [id, pages] : touched) {
    placement_.require_resource(id);
    const trace::LiveResource& live = state_.live(id);
    std::set<uint32_t> unequal;
    for (const uint32_t page : pages) {
      if (actual_[id].page(page) != live.page(page)) {
        unequal.insert(page);
      } else {
        holes_.close(Holes::Page(id, page));
        if (poison_.use() == Poison::Use::learn) poison_.learn(id, page, {}, {});
      }
    }
    compare::Difference difference{.resource = id};
    for (const Window& window : windows(live.resource, unequal, may_hold_moved_words(live.resource))) {
      compare_window(live, window, difference, found[id]);
    }
    for (const uint32_t page : pages) {
      if (!found[id][page].differs) drifted_[id].erase(page);
    }
    if (drifted_[id].empty()) drifted_.erase(id);
    if (!difference.found()) continue;
    difference.label = describe(live.resource);
    differences.push_back(std::move(difference));
  }
  return differences;
}

Bytes Memory::upload_data(const trace::Copy& upload) {
  Bytes bytes = reader_.read_blob(upload.host_data);
  if (!may_hold_moved_words(state_.live(upload.to.resource).resource)) return bytes;
  for_each_aligned_row(upload.to, upload.extent, [&](uint64_t offset, uint64_t size) {
    if (placement_.relocation().to_engine(MutableByteView(bytes).subspan(offset, size)) != 0) {
      guessed_.insert(upload.to.resource);
    }
  });
  return bytes;
}

std::optional<compare::Difference> Memory::check_readback(const trace::Copy& readback,
                                                          MutableByteView actual) const {
  if (poison_.covers(readback.from.resource)) {
    for_each_row(readback.from, readback.extent, [&](uint64_t offset, uint64_t start) {
      poison_.hide(readback.from.resource, start, actual.subspan(offset, readback.extent.width));
    });
  }
  const std::vector<Hash>& hashes = readback.host_data.pages;
  size_t equal = 0;
  while (equal < hashes.size() && trace::hash_page(trace::page_of(actual, equal)) == hashes[equal]) ++equal;
  if (equal == hashes.size()) return std::nullopt;

  return compare_host_data(readback, state_, placement_.relocation(), reader_.read_blob(readback.host_data),
                           actual);
}

}  // namespace lockstep::replay
