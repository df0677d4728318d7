#include "engine/common/guard_bands.h"

#include <algorithm>
#include <utility>

namespace lockstep::engine {

void GuardBands::add_range(const AddressRange& range) {
  rooms_[range.start - band_bytes] = range.end() + band_bytes;
}

void GuardBands::add_buffer(trace::ResourceId id, const AddressRange& buffer) {
  if (bands_.contains(id) || buffer.size == 0) return;
  const AddressRange gap = gap_at(buffer.start);
  if (gap.size == 0) return;
  unwatch(gap);
  buffers_[buffer.start] = buffer.end();
  buffer_starts_[id] = buffer.start;
  watch({gap.start, buffer.start - gap.start});
  watch({buffer.end(), gap.end() - buffer.end()});
}

void GuardBands::remove_buffer(trace::ResourceId id) {
  const auto start = buffer_starts_.extract(id);
  if (start.empty()) return;
  buffers_.erase(start.mapped());
  const AddressRange gap = gap_at(start.mapped());
  unwatch(gap);
  watch(gap);
}

AddressRange GuardBands::gap_at(uint64_t address) const {
  const auto next_room = rooms_.upper_bound(address);
  if (next_room == rooms_.begin() || std::prev(next_room)->second <= address) return {};
  uint64_t start = std::prev(next_room)->first;
  uint64_t end = std::prev(next_room)->second;
  const auto next = buffers_.upper_bound(address);
  if (next != buffers_.end()) end = std::min(end, next->first);
  if (next != buffers_.begin()) start = std::max(start, std::prev(next)->second);
  return {start, end - start};
}

// An end of the gap that is not its room's has a buffer beside it.
void GuardBands::watch(const AddressRange& gap) {
  const uint64_t most = std::min(gap.size, band_bytes);
  const uint64_t lower_end = gap.start + (rooms_.contains(gap.start) ? 0 : most);
  add_band(gap.start, lower_end);
  if (buffers_.contains(gap.end())) add_band(std::max(lower_end, gap.end() - most), gap.end());
}

void GuardBands::unwatch(const AddressRange& gap) {
  for (auto band = bands_by_start_.lower_bound(gap.start);
       band != bands_by_start_.end() && band->first < gap.end();) {
    const trace::ResourceId id = band->second;
    band = bands_by_start_.erase(band);
    engine_.destroy_resource(id);
    bands_.erase(id);
    unswept_.erase(id);
  }
}

void GuardBands::add_band(uint64_t start, uint64_t end) {
  if (start == end) return;
  const trace::ResourceId id = next_id_++;
  const Bytes filling(end - start, 1 + id % 31);
  bands_[id] = {{start, end - start}, trace::hash_page(filling)};
  bands_by_start_[start] = id;
  unswept_.insert(id);
  engine_.create_buffer(id, start, end - start);
  engine_.write(id, 0, filling);
}

std::vector<trace::PageChange> GuardBands::filter(std::vector<trace::PageChange> changes) {
  std::erase_if(changes, [&](const trace::PageChange& change) {
    const auto band = bands_.find(change.resource);
    if (band == bands_.end()) return false;
    unswept_.erase(change.resource);
    if (change.hash != band->second.filling) written_.insert(change.resource);
    return true;
  });
  written_.merge(std::exchange(unswept_, {}));
  return changes;
}

bool GuardBands::take_stray_writes() {
  // Made anew, so that the same write shows after the next launch too.
  for (const trace::ResourceId id : written_) {
    if (!bands_.contains(id)) continue;
    const AddressRange range = bands_.at(id).range;
    unwatch(range);
    add_band(range.start, range.end());
  }
  return !std::exchange(written_, {}).empty();
}

}  // namespace lockstep::engine
