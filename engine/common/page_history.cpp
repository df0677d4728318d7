#include "engine/common/page_history.h"

#include <algorithm>
#include <utility>

namespace lockstep::engine {

using trace::page_size;

uint64_t count_pages(std::span<const PageRun> runs) {
  uint64_t count = 0;
  for (const PageRun& run : runs) count += trace::page_count(run.size);
  return count;
}

void PageHistory::track(trace::ResourceId id, uint64_t size) {
  resources_[id] = {size, std::vector(trace::page_count(size), trace::zero_page()), 0, size};
}

void PageHistory::mark_dirty(trace::ResourceId id, uint64_t offset, uint64_t size) {
  if (size == 0) return;
  Resource& resource = resources_.at(id);
  resource.dirty_start = std::min(resource.dirty_start, offset);
  resource.dirty_end = std::max(resource.dirty_end, offset + size);
}

void PageHistory::mark_all_dirty() {
  for (auto& [id, resource] : resources_) {
    resource.dirty_start = 0;
    resource.dirty_end = resource.size;
  }
}

std::vector<trace::PageChange> PageHistory::sweep(const HashRuns& hash_runs) {
  std::vector<PageRun> runs;
  for (const auto& [id, resource] : resources_) {
    if (resource.dirty_end <= resource.dirty_start) continue;
    const uint64_t start = round_down(resource.dirty_start, page_size);
    runs.push_back({id, start, std::min(round_up(resource.dirty_end, page_size), resource.size) - start});
  }
  if (runs.empty()) return {};

  const std::vector<Hash> hashes = hash_runs(runs);
  std::vector<trace::PageChange> changes;
  auto hash = hashes.begin();
  for (const auto& [id, offset, size] : runs) {
    Resource& resource = resources_.at(id);
    const uint64_t end = trace::page_count(offset + size);
    for (auto page = static_cast<uint32_t>(offset / page_size); page < end; ++page, ++hash) {
      if (std::exchange(resource.hashes[page], *hash) != *hash) changes.push_back({id, page, *hash});
    }
    resource.dirty_start = resource.size;
    resource.dirty_end = 0;
  }
  return changes;
}

}  // namespace lockstep::engine
