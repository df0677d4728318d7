#include "engine/cpu/access.h"

#include <algorithm>

#include "engine/cpu/observe/hooks.h"

namespace lockstep::engine::cpu {
namespace {

constexpr std::array space_names{"global", "constant", "shared", "local", "parameter", "generic"};
/// An access this far from every buffer has not merely overrun one.
constexpr uint64_t far_away = 1 << 20;

/// The part of shared memory that starts at `address` or nearest below it, and has no gap.
Region without_gaps(const Program& program, Region shared, uint64_t address) {
  const uint64_t offset = address - shared.start;
  const std::vector<FrameSpan>& variables = program.shared_variables;
  if (variables.empty()) return shared;
  const FrameSpan part =
      offset >= program.static_shared_bytes
          ? FrameSpan{program.static_shared_bytes,
                      static_cast<uint32_t>(shared.size - program.static_shared_bytes)}
          : *std::prev(std::ranges::upper_bound(variables, offset, {}, &FrameSpan::offset));
  return {.start = shared.start + part.offset, .size = part.size, .data = shared.data + part.offset};
}

Region find_region(Warp& warp, Space named, uint32_t lane, uint64_t address) {
  const bool generic = named == Space::generic;
  const Space space = generic ? space_at(address) : named;
  const auto whole = [&](const Bytes& bytes) {
    return Region{.start = generic ? round_down(address, window::size) : 0,
                  .size = bytes.size(),
                  .data = const_cast<uint8_t*>(bytes.data()),
                  .writable = space != Space::parameters,
                  .lasting = space != Space::local};
  };
  if (space == Space::shared)
    return without_gaps(warp.grid().program, whole(warp.block().shared_memory()), address);
  if (space == Space::local) return whole(warp.local_memory(lane));
  if (space == Space::parameters) return whole(warp.grid().launch.parameters);
  if (address - Heap::addresses.start >= Heap::addresses.size) return warp.grid().memory.find(address);
  warp.block().take_turn();
  Region region = warp.grid().heap.find(address);
  region.lasting = false;
  return region;
}

/// Whether the address may be one that malloc gave to an earlier launch on the recording GPU.
bool may_be_recorded_heap(const Grid& grid, uint64_t address, const Region& below) {
  return grid.program.module_allocates && Heap::could_be_a_gpus(address) &&
         address - below.start > below.size + far_away &&
         grid.memory.find(address + far_away).start < address;
}

/// A region that does not last is looked up, and so reported, at every access.
Region reported(Warp& warp, Space named, uint32_t lane, uint64_t address, Observer::Access access,
                Region region) {
  const Space space = named == Space::generic ? space_at(address) : named;
  access.space = space == Space::shared       ? Observer::Space::shared
                 : space == Space::local      ? Observer::Space::local
                 : space == Space::parameters ? Observer::Space::parameters
                                              : Observer::Space::global;
  access.resource = region.storage != nullptr ? region.storage->id() : 0;
  access.offset = access.resource != 0                      ? address - region.start
                  : access.space == Observer::Space::global ? address
                                                            : address % window::size;
  access.bytes = region.data + (address - region.start);
  if (report_access(warp, lane, access)) region.lasting = false;
  return region;
}

}  // namespace

Region Access::look_up(Warp& warp, const Op& op, uint32_t lane, uint64_t address, uint64_t size,
                       bool writes) {
  const Region region = find_region(warp, static_cast<Space>(op.mode), lane, address);
  const char* problem = !region.holds(address, size) ? "is out of bounds"
                        : address % size != 0        ? "is misaligned"
                        : writes && !region.writable ? "is to read-only memory"
                                                     : nullptr;
  if (problem == nullptr) {
    if (!warp.grid().conditions.has_any(observing::accesses)) return warp.block().recent_region(op) = region;
    return warp.block().recent_region(op) =
               reported(warp, static_cast<Space>(op.mode), lane, address,
                        {.size = static_cast<uint32_t>(size), .writes = writes}, region);
  }
  if (may_be_recorded_heap(warp.grid(), address, region)) {
    warp.refuse(fmt::format(
        "address {:#x} may come from an earlier launch's malloc, whose memory no trace holds", address));
  }
  warp.fault(lane, fmt::format("a {} of {} bytes at {} address {:#x} {}", writes ? "store" : "load", size,
                               space_names.at(op.mode), address, problem));
}

}  // namespace lockstep::engine::cpu
