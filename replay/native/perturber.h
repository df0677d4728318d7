#pragma once

#include "engine/common/perturbable.h"
#include "trace/state.h"

namespace lockstep::replay {

/// What a launch of a native kernel turned out to depend on.
struct Sensitivity {
  /// The trials, numbered from 1, in which its result was another although the recorded kernel's was not.
  std::set<uint32_t> trials;
  std::string cause;            ///< Says what made that difference.
  std::string doubt;            ///< Why the launch cannot pass, though it is not to blame.
  std::set<std::string> notes;  ///< The same for every launch of the kernel that behaves alike.

  void add(Sensitivity more);
};

/// Runs each launch of a native kernel as usual and then in a few *trials*, each under several conditions
/// that a GPU may impose too, and all from the same memory. Where a trial differs, the recorded kernel meets
/// the same conditions, and a condition that affects it alike is dropped.
///
/// A trial that still differs is not a failure yet, since the policy may accept its result. So replay runs
/// again, with that trial's results in place of the usual ones.
class Perturber {
 public:
  struct Launch {
    std::string name;
    std::function<void()> native;
    /// Throws Unsupported if the engine cannot run it. A native engine's kernel has none, and is then spared
    /// what only a comparison could lay to it: overruns, and the order of atomics.
    std::function<void()> recorded;
    /// These bracket the work that is blamed for a crash or a hang, as in Dispatcher::launch().
    std::function<void()> starting;
    std::function<void()> finished;
  };

  /// The results of trial `kept` are the ones that stay in memory; 0 stands for the usual run.
  Perturber(engine::Perturbable& engine, const trace::State& state, uint32_t kept)
      : engine_(engine), state_(state), kept_(kept) {}

  /// Throws a Fault for one in any trial, or an overrun, unless the recorded kernel does the same. Throws
  /// Unsupported if both kernels fault alike in the usual run.
  Sensitivity run(const Launch& launch) const;

 private:
  engine::Perturbable& engine_;
  const trace::State& state_;
  uint32_t kept_;
};

}  // namespace lockstep::replay
