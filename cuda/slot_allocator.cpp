#include "cuda/slot_allocator.h"

#include <algorithm>
#include <utility>

namespace lockstep::cuda {

uint32_t SlotAllocator::allocate(uint32_t count) {
  const auto hole = std::ranges::find_if(holes_, [&](const auto& free) { return free.second >= count; });
  if (hole == holes_.end()) return std::exchange(end_, end_ + count);
  const auto [first, length] = *hole;
  holes_.erase(hole);
  if (length > count) holes_.emplace(first + count, length - count);
  return first;
}

void SlotAllocator::release(uint32_t first, uint32_t count) {
  if (const auto next = holes_.find(first + count); next != holes_.end()) {
    count += next->second;
    holes_.erase(next);
  }
  if (auto previous = holes_.lower_bound(first); previous != holes_.begin()) {
    --previous;
    if (previous->first + previous->second == first) {
      first = previous->first;
      count += previous->second;
      holes_.erase(previous);
    }
  }
  if (first + count == end_) {
    end_ = first;
  } else {
    holes_.emplace(first, count);
  }
}

}  // namespace lockstep::cuda
