#pragma once

#include <vector>

#include "trace/storage/index.h"

namespace lockstep::trace {

/// A hash table over an index's pages that takes 8 bytes a page. `pages` must outlive it.
class PageFinder {
 public:
  explicit PageFinder(std::span<const PageEntry> pages = {});

  /// The first entry with that hash, or null.
  const PageEntry* find(const Hash& hash) const;

 private:
  /// The slot that holds the hash, or else the empty one where it belongs.
  size_t slot_of(const Hash& hash) const;

  std::span<const PageEntry> pages_;
  std::vector<uint32_t> slots_;  ///< Places in `pages_`, from 1. At least half are 0.
  uint64_t seed_;                ///< Random, so that a crafted trace cannot force collisions.
};

}  // namespace lockstep::trace
