#pragma once

#include "replay/result.h"

namespace lockstep::tools {

/// One replay of a bisection.
struct Probe {
  compare::Mode mode = compare::Mode::chained;
  Range steps;
  std::set<std::string> native;  ///< The native kernels that were switched on.
  compare::Verdict verdict = compare::Verdict::incomplete;
};

struct Culprit {
  enum class Proof : uint8_t {
    switching,  ///< The outputs fail with it switched on, and pass with it off.
    starting,   ///< They fail in a chain that starts at its step, and pass in one that starts after it.
    isolation,  ///< It breaks the policy on golden inputs.
  };

  std::string name;  ///< A mangled kernel name.
  Proof proof = Proof::switching;
  std::vector<std::string> together_with;        ///< Without any one of these, the outputs pass.
  std::optional<compare::StepResult> first_bad;  ///< Nothing if the trace's goldens cannot show it.
  Probe reproducer;                              ///< A replay that fails because of it.
  std::string command;                           ///< That replay, quoted for a shell.
};

/// What the search found.
struct Blame {
  std::vector<Culprit> culprits;      ///< In order of first launch.
  std::vector<std::string> suspects;  ///< Kernels that could be neither blamed nor cleared.
  bool fails_without_native = false;
  bool between_outputs = false;  ///< No output fails, so the search was for what breaks the policy elsewhere.
  std::vector<Probe> probes;
};

/// The replay that was asked for, and who is to blame if it failed.
struct Bisection : replay::Result, Blame {};

}  // namespace lockstep::tools
