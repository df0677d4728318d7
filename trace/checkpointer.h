#pragma once

#include <map>
#include <set>
#include <vector>

#include "trace/checkpoint.h"
#include "trace/state.h"

namespace lockstep::trace {

/// Follows a trace from its start and makes checkpoints: for the writer, and for `check` to hold the stored
/// ones against. What it keeps follows what is live, not what has been.
class Checkpointer {
 public:
  /// Throws an Error if the event cannot follow the ones taken.
  void take(const Event& event);

  /// `chunks` hold the events taken. The position lacks what it says of calls, and its digest.
  Checkpoint make(std::span<const EventChunk> chunks);

 private:
  void take_masks(const std::vector<PageChange>& masks);
  void take_contents(const Contents& contents);
  void forget_the_dead();

  State state_;
  CensusTaker census_;
  /// The events that create and destroy, in their order, with the initial values of variables.
  std::vector<Event> history_;
  size_t history_kept_ = 0;  ///< By the last forget_the_dead().
  bool has_blind_spot_ = false;
  std::set<ResourceId> new_variables_;  ///< Nothing has written them, and no step has followed them.
  std::map<std::pair<ResourceId, uint32_t>, Hash> masks_;
};

}  // namespace lockstep::trace
