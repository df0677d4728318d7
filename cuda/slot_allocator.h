#pragma once

#include <cstdint>
#include <map>

namespace lockstep::cuda {

/// Hands out runs of indices, lowest first, so that a table stays about as long as what is live in it.
class SlotAllocator {
 public:
  /// Returns the first of `count` indices.
  uint32_t allocate(uint32_t count);
  void release(uint32_t first, uint32_t count);

  /// One past the highest index in use.
  uint32_t end() const { return end_; }

 private:
  /// Lengths by first index. No hole touches another, or end_.
  std::map<uint32_t, uint32_t> holes_;
  uint32_t end_ = 0;
};

}  // namespace lockstep::cuda
