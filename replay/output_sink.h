#pragma once

// What a replay can bring back from the engine besides a verdict.

#include <functional>

#include "compare/result.h"

namespace lockstep::replay {

/// What a step that the engine executed left behind.
struct StepOutput {
  std::vector<trace::PageChange> pages;  ///< Results, or masks.
  trace::Blob readback;                  ///< With results: what the host received.
};

/// Receives the output of every step. Both functions are called in the caller's process, not in the worker.
struct OutputSink {
  enum class Kind : uint8_t {
    results,  ///< Each page that a step touched, with pointers as they were recorded.
    masks,    ///< Which bytes are unwritten; the steps run over poison.
  };

  Kind kind = Kind::results;
  /// Is given each page that an output names and the trace lacks, before step() is given that output.
  std::function<void(const Hash&, ByteView)> page;
  std::function<void(const compare::StepResult&, StepOutput)> step;
};

}  // namespace lockstep::replay
