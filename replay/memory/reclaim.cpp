#include "replay/memory/reclaim.h"

#include <set>

namespace lockstep::replay {
namespace {

void add_named(const Placement& placement, ByteView bytes, std::set<uint64_t>& named) {
  const auto& retired = placement.retired();
  const uint64_t lowest = retired.begin()->first;
  const uint64_t highest = retired.rbegin()->first + retired.rbegin()->second.size;
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += 4) {
    const auto word = load<uint64_t>(&bytes[at]);
    if (word < lowest || word > highest) continue;
    const auto& [address, range] = *std::prev(retired.upper_bound(word));
    if (word - address <= range.size) named.insert(address);
  }
}

}  // namespace

void reclaim_regions(Replica& replica, Memory& memory) {
  Placement& placement = replica.placement;
  if (placement.retired().empty()) return placement.release_retired({});
  std::set<uint64_t> named;
  Bytes bytes;
  for (const auto& [id, live] : replica.state.resources()) {
    if (live.resource.kind == trace::ResourceKind::array || !placement.has_resource(id)) continue;
    for (const auto& [page, hash] : memory.on_engine(id).pages) {
      if (hash == live.page(page)) continue;  // So it holds no part of a relocated word.
      const Window window(live.resource, page, 1, true);
      bytes.resize(window.size());
      replica.engine.read(id, window.start, bytes);
      add_named(placement, bytes, named);
    }
  }
  placement.release_retired(named);
}

}  // namespace lockstep::replay
