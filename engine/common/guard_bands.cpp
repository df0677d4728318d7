#include "engine/common/guard_bands.h"

#include <utility>

namespace lockstep::engine {

void GuardBands::add(const AddressRange& range) {
  const trace::ResourceId lower = std::exchange(next_id_, next_id_ + 2);
  for (const auto& [id, address] :
       {std::pair(lower, range.start - band_bytes), std::pair(lower + 1, range.end())}) {
    engine_.create_buffer(id, address, band_bytes);
    addresses_[id] = address;
  }
  lower_bands_[range.start] = lower;
}

void GuardBands::remove(uint64_t start) {
  const auto lower = lower_bands_.extract(start);
  if (lower.empty()) return;
  for (const trace::ResourceId id : {lower.mapped(), lower.mapped() + 1}) {
    engine_.destroy_resource(id);
    addresses_.erase(id);
    written_.erase(id);
  }
}

std::vector<trace::PageChange> GuardBands::filter(std::vector<trace::PageChange> changes) {
  std::erase_if(changes, [&](const trace::PageChange& change) {
    if (!addresses_.contains(change.resource)) return false;
    written_.insert(change.resource);
    return true;
  });
  return changes;
}

bool GuardBands::take_stray_writes() {
  // Made anew, so that the same write shows after the next launch too.
  for (const trace::ResourceId id : written_) {
    engine_.destroy_resource(id);
    engine_.create_buffer(id, addresses_.at(id), band_bytes);
  }
  return !std::exchange(written_, {}).empty();
}

}  // namespace lockstep::engine
