#pragma once

#include <map>
#include <set>
#include <vector>

#include "trace/checkpoint.h"
#include "trace/state.h"

namespace lockstep::trace {

/// Follows a trace from its start and makes checkpoints: the writer stores them, and `check` compares them
/// with the stored ones. Its memory grows with what is live, not with the length of the trace.
class Checkpointer {
 public:
  /// Throws an Error if the event cannot follow the ones taken.
  void take(const Event& event);

  /// `chunks` are those that hold the events taken. The caller fills in the position's calls and digest.
  Checkpoint make(std::span<const EventChunk> chunks);

 private:
  void take_masks(const std::vector<PageChange>& masks);
  void take_contents(const Contents& contents);
  void prune_history();

  State state_;
  CensusTaker census_;
  /// The events that create and destroy, in their order, with the initial values of variables.
  std::vector<Event> history_;
  size_t history_kept_ = 0;  ///< The size of history_ after the last prune_history().
  bool has_blind_spot_ = false;
  std::set<ResourceId> new_variables_;  ///< Nothing has written them, and no step has followed them.
  std::map<std::pair<ResourceId, uint32_t>, Hash> masks_;
};

}  // namespace lockstep::trace
