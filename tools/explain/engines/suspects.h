#pragma once

#include "tools/explain/engines/follower.h"

namespace lockstep::explainer {

/// A statement that departs from cpu in one way, in any number of threads.
struct Suspect {
  Divergence divergence;     ///< At `event`.
  EventId event = no_event;  ///< The first on the way to the value, or else the first of all.
  uint32_t result = 0;       ///< Its first that differs.
  bool is_on_the_way = false;
  std::vector<EventId> departed;  ///< All the events whose results are the engine's.
  EventId racing_store = no_event;
  /// The events that are worth running alone, the likeliest first. A load may only show what a store did.
  std::vector<EventId> to_isolate;

  bool is_wrong() const { return divergence.kind == Divergence::Kind::wrong; }
};

/// The wrong ones come first, and among both kinds those that are on the way, by event. `sees_all_stores`
/// says that the log has whole blocks.
std::vector<Suspect> find_suspects(const Log& log, const std::vector<Departure>& departures,
                                   const std::vector<bool>& is_on_the_way, bool sees_all_stores);

/// A store whose inputs agree, and that has left other bytes on the engine.
Suspect suspect_store(const Log& log, EventId store, const Value& expected, const Value& actual);

}  // namespace lockstep::explainer
