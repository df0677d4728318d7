#include "engine/driver/page_watch.h"

#include <algorithm>

#include "engine/driver/copies.h"

namespace lockstep::engine::driver {

PageWatch::PageWatch(const cuda::Driver& driver, bool is_shim) : driver_(driver) {
  try {
    fingerprinter_.emplace(driver, !is_shim);
  } catch (const Error& error) {
    if (!is_shim) throw;
    problem_ = error.what();
  }
}

void PageWatch::track(const cuda::Memory& memory) {
  if (fingerprinter_) return fingerprinter_->track(memory);
  watched_[memory.id] = {memory};
}

void PageWatch::untrack(trace::ResourceId id) {
  if (fingerprinter_) fingerprinter_->untrack(id);
  watched_.erase(id);
}

void PageWatch::release_handles() {
  if (fingerprinter_) fingerprinter_->release_handles();
}

std::vector<trace::PageChange> PageWatch::sweep() {
  if (fingerprinter_) return fingerprinter_->sweep();
  constexpr uint64_t window_bytes = 256 * trace::page_size;
  std::vector<trace::PageChange> changes;
  Bytes window;
  for (const auto& [id, watched] : watched_) {
    for (uint64_t offset = 0; offset < watched.memory.size; offset += window_bytes) {
      window.resize(std::min(window_bytes, watched.memory.size - offset));
      download(driver_, watched.memory, offset, window);
      for (uint32_t nth = 0; nth < trace::page_count(window.size()); ++nth) {
        const auto page = static_cast<uint32_t>(offset / trace::page_size + nth);
        const Hash hash = trace::hash_page(trace::page_of(window, nth));
        if (hash != watched.hashes.page(page)) changes.push_back({id, page, hash});
      }
    }
  }
  // Only now, so that a sweep that fails half way loses nothing.
  for (const trace::PageChange& change : changes)
    watched_.at(change.resource).hashes.set_page(change.page, change.hash);
  return changes;
}

}  // namespace lockstep::engine::driver
