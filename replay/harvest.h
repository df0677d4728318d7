#pragma once

// What a replay can bring back from the engine besides a verdict.

#include <functional>

#include "compare/result.h"

namespace lockstep::replay {

/// Of a step that the engine executed.
struct Yield {
  std::vector<trace::PageChange> pages;  ///< Results, or masks.
  trace::Blob readback;                  ///< With results: what the host received.
};

/// Both functions are called in the caller's process.
struct Harvest {
  enum class Crop : uint8_t {
    results,  ///< Each page that a step touched, with pointers as they were recorded.
    masks,    ///< Which bytes are unwritten; the steps run over poison.
  };

  Crop crop = Crop::results;
  /// Each page that a yield names, before that yield, unless the trace holds it.
  std::function<void(const Hash&, ByteView)> page;
  std::function<void(const compare::StepResult&, Yield)> step;
};

}  // namespace lockstep::replay
