#pragma once

// What a replay can bring back from the engine besides a verdict.

#include <functional>

#include "compare/result.h"

namespace lockstep::replay {

/// Of a step that the engine executed.
struct StepOutput {
  std::vector<trace::PageChange> pages;  ///< Results, or masks.
  trace::Blob readback;                  ///< With results: what the host received.
};

/// Both functions are called in the caller's process.
struct OutputSink {
  enum class Kind : uint8_t {
    results,  ///< Each page that a step touched, with pointers as they were recorded.
    masks,    ///< Which bytes are unwritten; the steps run over poison.
  };

  Kind kind = Kind::results;
  /// Each page that a output names, before that output, unless the trace holds it.
  std::function<void(const Hash&, ByteView)> page;
  std::function<void(const compare::StepResult&, StepOutput)> step;
};

}  // namespace lockstep::replay
