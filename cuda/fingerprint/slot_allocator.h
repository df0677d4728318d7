#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace lockstep::cuda {

/// Hands out runs of indices, from the smallest hole that fits, so that a table stays about as long as what
/// is live in it.
class SlotAllocator {
 public:
  /// Returns the first of `count` indices.
  uint32_t allocate(uint32_t count);
  void release(uint32_t first, uint32_t count);

  /// One past the highest index in use.
  uint32_t end() const { return end_; }

 private:
  void add_hole(uint32_t first, uint32_t length);
  void remove_hole(uint32_t first, uint32_t length);

  /// Lengths by first index. No hole touches another, or end_.
  std::map<uint32_t, uint32_t> holes_;
  std::set<std::pair<uint32_t, uint32_t>> by_length_;  ///< The holes again, as length and first index.
  uint32_t end_ = 0;
};

}  // namespace lockstep::cuda
