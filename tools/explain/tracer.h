#pragma once

// Runs one kernel on a cpu Stage, as often as need be, and each time from the same memory.

#include "tools/explain/recorder.h"
#include "tools/explain/stage.h"

namespace lockstep::explainer {

struct ThreadId {
  uint32_t phase = 0;
  uint64_t number = 0;
};

/// What a whole launch did to a place, at little more than the usual cost.
struct Survey {
  std::vector<Phase> phases;
  bool blocks_communicate = false;
  std::optional<Sample> sample;  ///< Nothing if there is no place, or the launch faulted.
  std::string fault;
  std::optional<ThreadId> faulted;       ///< Also a thread that overran its resource, if that was looked for.
  std::map<uint64_t, ThreadId> writers;  ///< The last of each byte of the place that has one.
  std::optional<ThreadId> nearest;       ///< The thread that wrote closest to the place.

  std::optional<ThreadId> writer_of(const Place& place) const;
  /// The phase that is no preparation.
  uint32_t main_phase() const;
};

struct Recording {
  Log log;
  std::optional<Sample> sample;  ///< As in Survey, and nothing if the log is cut.
  EventId faulted = no_event;
  bool is_cut = false;  ///< The log became full.
};

class Tracer {
 public:
  /// How to run the launch for a Recording.
  struct Plan {
    uint32_t phase = 0;
    std::vector<Threads> scope;
    uint32_t conditions = 0;  ///< As engine::Conditions::flags.
    bool fuses = true;
    Guide guide;
  };

  /// Of the recorded kernel, or of a `port`, which this loads. `place` must outlive it, and may change.
  Tracer(Stage& stage, const replay::Replacement* port, const std::optional<Place>& place);

  Stage& stage() const { return stage_; }
  const replay::Replacement* port() const { return port_; }
  const Listing& listing(const Phase& phase);
  /// Throws Unsupported if the cpu engine cannot run the kernel.
  Survey survey(uint32_t conditions = 0);
  /// `phase` is the one that the plan names. The log refers to this tracer's listing.
  Recording record(const Phase& phase, const Plan& plan);

 private:
  std::string run(engine::Observer& observer, engine::Observer::Detail detail, uint32_t conditions,
                  std::optional<Sample>& sample, bool* blocks_communicate = nullptr);

  Stage& stage_;
  const replay::Replacement* port_;
  const std::optional<Place>& place_;
  std::map<std::string, std::unique_ptr<Listing>> listings_;  ///< By kernel.
};

/// A kernel, and what it did under some conditions.
struct Subject {
  Tracer* tracer = nullptr;
  Survey survey;
  uint32_t conditions = 0;
};

/// Records the blocks of `threads`. If they fill the log, it records only their warps, and then only them.
/// It sets the plan's scope.
Recording record_around(Tracer& tracer, const Phase& phase, const std::vector<uint64_t>& threads,
                        Tracer::Plan& plan);

/// As many whole blocks around `thread` as a log is likely to hold, given the log of `scope`. Nothing if that
/// is no more than one.
std::optional<Threads> widest_scope(const Log& log, const std::vector<Threads>& scope, uint64_t thread);

}  // namespace lockstep::explainer
