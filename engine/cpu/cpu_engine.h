#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "engine/engine.h"

namespace lockstep::engine::cpu {

/// The architecture whose PTX the engine picks from a fatbin: 89 for sm_89.
constexpr uint32_t architecture = 89;

/// What only this engine can be told.
struct Options {
  unsigned cores = 0;  ///< 0 for all.
  /// Takes what kernels print, a call at a time and on any thread.
  std::function<void(std::string_view)> print;
  /// Lets memory from a kernel's malloc outlive its launch. No trace holds such memory, and its addresses
  /// are the engine's own, so a replay has to refuse that launch.
  bool lasting_heap = false;
  /// What calls and `alloca` may add to the stacks of all threads that are under way.
  uint64_t stack_bytes = uint64_t{4} << 30;
  /// With these, the engine repeats the placement of another, which may be a cpu engine. The first gives the
  /// address or handle to use in place of a recorded one, and the second that of the variable being bound.
  std::function<uint64_t(uint64_t recorded)> place;
  std::function<uint64_t()> place_variable;
};

/// An engine that interprets PTX and gives NVIDIA's bits. Its device is named "Lockstep CPU".
///
/// Device addresses are only names, so reserve() takes any range at any time, whatever Settings::ranges
/// says, and a Fault leaves the engine usable. It is Perturbable. One thread at a time may call it.
std::unique_ptr<Engine> create(const Settings& settings, const Options& options = {});

}  // namespace lockstep::engine::cpu
