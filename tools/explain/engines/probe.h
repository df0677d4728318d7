#pragma once

// One launch on the engine, in a process of its own, so that a fault or a hang costs nothing else.

#include "tools/explain/stage.h"

namespace lockstep::explainer {

struct Probe {
  Stage::Setup setup;
  std::optional<replay::Replacement> code;  ///< In place of the recorded kernel.
  uint64_t log_bytes = 0;                   ///< Of the buffer that instrumented code writes to.
  std::optional<Place> place;
};

struct ProbeResult {
  bool faulted = false;  ///< It then has nothing else.
  std::optional<Sample> sample;
  Bytes log;
  replay::Moves moves;
};

/// Throws Unsupported if the engine cannot get as far as the launch.
ProbeResult run_probe(const trace::Reader& reader, const Probe& probe);

}  // namespace lockstep::explainer
