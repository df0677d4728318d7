#pragma once

#include "compare/result.h"
#include "replay/job.h"
#include "replay/memory/relocation.h"

namespace lockstep::replay {

class Rerun;

/// Finds out whether a mismatch is relocation's doing. The recorded code runs on the cpu engine twice, where
/// the engine has put everything and where it was recorded. If the two disagree, placement alone changes the
/// outcome, and neither that code nor a port of it can be blamed.
///
/// It belongs to the supervisor, so it outlives a step that ends its worker. It runs nothing until a step is
/// mismatched.
class Experiment {
 public:
  struct Finding {
    enum class Kind : uint8_t { placement_is_harmless, placement_matters, unknown };

    Kind kind = Kind::placement_is_harmless;
    std::string doubt;  ///< As in Doubts, with the remedy.
  };

  /// What a kernel's launches have cost so far. The dearer they are, the fewer are tried.
  struct Record {
    uint64_t launches = 0;
    double seconds = 0;
    Finding last;

    bool is_cheap() const;
    /// Counts a launch, and says whether it is one of a sample that grows with the logarithm of their number.
    bool takes_next();
  };
  /// By kernel. The runs of a repeated replay share them.
  using Records = std::map<std::string, Record>;

  Experiment(const trace::Reader& reader, const Job& job, Records& records);
  ~Experiment();

  /// Call it for each new worker, which has a placement of its own.
  void restart();
  void note(const message::Executing& executing);
  /// Call it for every step that the engine has run, selected or not, after doubt_about().
  void note(const compare::StepResult& done);

  /// Why the mismatched step that was executing last cannot be blamed. Empty if it can.
  std::string doubt_about(const compare::StepResult& step);

 private:
  /// Steps that the engine has run one after the other.
  struct Stretch {
    Range steps;
    bool differed = false;
  };

  bool has_golden_state() const;
  Range steps_of(const compare::StepResult& step) const;
  const Stretch* stretch_of(uint64_t step) const;
  Finding find(const compare::StepResult& step);
  Finding try_until(const compare::StepResult& step);
  Finding try_earlier(const compare::StepResult& mismatch);
  Finding try_step(const compare::StepResult& mismatch);
  Finding unknown(const std::string& why, bool is_slow) const;
  std::string remedy() const;

  const trace::Reader& reader_;
  const Job& job_;
  Records& mismatched_;
  Records earlier_;  ///< For the launches that precede a mismatch.
  std::chrono::milliseconds time_limit_;

  Moves moves_;
  const Moves no_moves_;
  bool meets_moves_ = false;  ///< As in message::Executing; in a chain, for any step so far.
  bool has_blamed_ = false;
  std::vector<Stretch> ran_;  ///< Ascending.
  double engine_seconds_ = 0;
  double seconds_ = 0;  ///< Spent on launches in either rerun.
  std::unique_ptr<Rerun> moved_;
  std::unique_ptr<Rerun> recorded_;  ///< Made and advanced only where `moved_` misses a golden.
};

}  // namespace lockstep::replay
