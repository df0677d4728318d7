#pragma once

#include <vector>

#include "trace/storage/index.h"

namespace lockstep::trace {

/// Finds an index's pages by hash, in 8 bytes for each. `pages` must outlive it.
class PageFinder {
 public:
  explicit PageFinder(std::span<const PageEntry> pages = {});

  /// The first with that hash, or null.
  const PageEntry* find(const Hash& hash) const;

 private:
  /// The slot that holds the hash, or else the empty one where it belongs.
  size_t slot_of(const Hash& hash) const;

  std::span<const PageEntry> pages_;
  std::vector<uint32_t> slots_;  ///< Places in `pages_`, from 1. At least half are 0.
  uint64_t seed_;                ///< Random, so that a stranger's hashes cannot crowd into a few slots.
};

}  // namespace lockstep::trace
