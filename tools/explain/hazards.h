#pragma once

#include "tools/explain/log.h"

namespace lockstep::explainer {

/// Finds the accesses in a log whose results a GPU does not promise.
class Hazards {
 public:
  /// Lanes of one warp count as racing only with `within_warps`.
  explicit Hazards(const Log& log, bool within_warps = false);

  /// Another thread's store to bytes that the event reads or writes, with no barrier between them. One that
  /// stores the same bytes does not count, unless the event has seen them.
  EventId racing_store(EventId id) const;
  /// Whether it reads a register, or shared or local memory, that no event has written.
  bool reads_unset(EventId id) const;

 private:
  using Key = std::tuple<Access::Space, uint64_t, uint64_t>;

  static Key key_of(const Access& access) { return {access.space, access.owner, access.offset / 16}; }
  bool are_unordered(EventId one, EventId other) const;

  const Log& log_;
  bool within_warps_;
  bool has_partial_barriers_ = false;
  bool has_fences_ = false;
  std::vector<std::pair<Key, EventId>> stores_;  ///< Sorted.
};

}  // namespace lockstep::explainer
