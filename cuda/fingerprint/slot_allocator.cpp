#include "cuda/fingerprint/slot_allocator.h"

#include <utility>

namespace lockstep::cuda {

void SlotAllocator::add_hole(uint32_t first, uint32_t length) {
  holes_.emplace(first, length);
  by_length_.emplace(length, first);
}

void SlotAllocator::remove_hole(uint32_t first, uint32_t length) {
  holes_.erase(first);
  by_length_.erase({length, first});
}

uint32_t SlotAllocator::allocate(uint32_t count) {
  const auto hole = by_length_.lower_bound({count, 0});
  if (hole == by_length_.end()) return std::exchange(end_, end_ + count);
  const auto [length, first] = *hole;
  remove_hole(first, length);
  if (length > count) add_hole(first + count, length - count);
  return first;
}

void SlotAllocator::release(uint32_t first, uint32_t count) {
  if (const auto next = holes_.find(first + count); next != holes_.end()) {
    count += next->second;
    remove_hole(next->first, next->second);
  }
  if (auto previous = holes_.lower_bound(first); previous != holes_.begin()) {
    --previous;
    if (previous->first + previous->second == first) {
      first = previous->first;
      count += previous->second;
      remove_hole(previous->first, previous->second);
    }
  }
  if (first + count == end_) {
    end_ = first;
  } else {
    add_hole(first, count);
  }
}

}  // namespace lockstep::cuda
