#pragma once

#include "replay/memory/memory.h"

namespace lockstep::replay {

/// Follows a trace on the cpu engine with its recorded code, and puts memory and handles where it is told.
/// They are relocated just as in a replay. A step starts from golden state where the trace has that, and else
/// from what the step before left.
class Rerun {
 public:
  struct Outcome {
    enum class Kind : uint8_t { matched, differed, faulted, too_slow, unsupported };

    Kind kind = Kind::matched;
    Hash digest;  ///< Of what differs from the golden, with recorded addresses.
    std::string reason;
    double seconds = 0;

    bool has_finished() const { return kind == Kind::matched || kind == Kind::differed; }
  };

  /// `moves` are those of a Placement that began at `start` too. They may grow, but must be there before the
  /// next step is asked for. All else stays where it was recorded, variables included.
  Rerun(const trace::Reader& reader, const Plan& plan, const trace::Checkpoint& start, const Moves& moves,
        std::chrono::milliseconds time_limit);

  /// Takes in the events before the next step. Call pass() or run() before asking again.
  const trace::Step& next();
  /// The number of the step that next() returned last.
  uint64_t position() const { return position_; }
  /// Of that step's kernel; empty unless it is a launch.
  std::string kernel_name() const;
  /// Whether a golden page that the step changes holds a word that relocation rewrites.
  bool writes_addresses();

  /// The step's golden takes the place of its results.
  void pass() { commit(event(), false); }
  Outcome run();
  /// After run(): whether those pages hold such a word with its recorded value, as when an address was put
  /// together from parts. That matches the golden, and yet points nowhere.
  bool left_recorded_addresses();

 private:
  const trace::Event& event() const { return events_[next_event_ - 1]; }
  const trace::Step& step() const { return std::get<trace::Step>(event()); }
  uint64_t place(uint64_t recorded) const;
  void commit(const trace::Event& event, bool executed);
  /// Returns what the host received, if that differs from the golden.
  Bytes execute(Outcome& outcome);
  void compare(Bytes received, Outcome& outcome);

  const Plan& plan_;
  const Moves& moves_;
  std::chrono::milliseconds time_limit_;
  uint64_t variable_address_ = 0;  ///< Of the resource that is being made, as recorded.
  std::unique_ptr<engine::Engine> engine_;
  Replica replica_;
  Memory memory_;
  size_t next_chunk_;
  std::vector<trace::Event> events_;  ///< Of the chunk before that.
  size_t next_event_ = 0;
  uint64_t position_ = 0;
  uint64_t steps_run_ = 0;
};

}  // namespace lockstep::replay
