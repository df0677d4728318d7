#include "engine/cpu/heap.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint64_t capacity = 1 << 30;
constexpr uint64_t workspace_bytes = 64;

/// With a gap behind it, which also stands for what the host spends on keeping track of it.
uint64_t footprint(uint64_t size) {
  return round_up(size, 16) + 256;
}

}  // namespace

void Heap::begin_launch() {
  blocks_.insert_or_assign(grid_workspace, Storage(workspace_bytes));
  launch_start_ = next_;
}

uint64_t Heap::allocate(uint64_t size, uint8_t fill) {
  if (size > capacity || used_ + footprint(size) > capacity || next_ + footprint(size) > addresses.end())
    return 0;
  const auto& [address, storage] = *blocks_.emplace(next_, size).first;
  if (fill != 0) std::memset(storage.data(), fill, size);
  used_ += footprint(size);
  next_ += footprint(size);
  return address;
}

bool Heap::free(uint64_t address) {
  const auto found = blocks_.find(address);
  if (found == blocks_.end() || address == grid_workspace) return false;
  used_ -= footprint(found->second.size());
  blocks_.erase(found);
  return true;
}

Region Heap::find(uint64_t address) {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return {};
  auto& [start, storage] = *std::prev(after);
  return {start, storage.size(), storage.data(), &storage};
}

}  // namespace lockstep::engine::cpu
