#pragma once

#include <set>

#include "tools/explain/engines/instrument.h"

namespace lockstep::explainer {

/// A result that the engine did not compute as cpu does from the same inputs. The log has the engine's.
struct Departure {
  EventId event = no_event;
  uint32_t result = 0;
  uint64_t expected = 0;
};

/// A Guide that makes cpu follow a probe. Wherever the engine's result was another, it notes that and takes
/// the engine's. So every instruction has the inputs that it had on the engine, and every thread takes its
/// path.
///
/// Only addresses stay cpu's own, where the engine has put a variable or a state space elsewhere. The
/// distance between the two is learnt where an address is first taken, and carried along with it.
class Follower {
 public:
  Follower(const Instrumentation& plan, ByteView records)
      : plan_(plan), records_(records), threads_(plan.scope.count) {}

  void follow(const Log& log, EventId id, std::span<Slot> results);

  const std::vector<Departure>& departures() const { return departures_; }
  /// Branches that went another way on the engine, although all before them agreed.
  const std::vector<EventId>& turns() const { return turns_; }
  uint64_t compared() const { return compared_; }

 private:
  struct Thread {
    uint64_t position = 0;  ///< Of its next record.
    bool is_lost = false;
    bool is_in_foreign_call = false;  ///< The engine's thread has called a function that logs nothing.
  };

  void lose_track(const Log& log, EventId id, Thread& thread);
  /// The distance that explains a differing result, or that it would have if it were right.
  uint64_t shift_of(const Log& log, EventId id, const Use& use, uint64_t own, uint64_t engines);

  const Instrumentation& plan_;
  ByteView records_;
  std::vector<Thread> threads_;
  std::vector<uint64_t> shifts_;  ///< By event: the engine's result less cpu's, if that is an address.
  std::set<uint32_t> known_shifts_;
  std::vector<Departure> departures_;
  std::vector<EventId> turns_;
  uint64_t compared_ = 0;
};

}  // namespace lockstep::explainer
