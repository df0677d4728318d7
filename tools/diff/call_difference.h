#pragma once

#include "tools/diff/counterparts.h"

namespace lockstep::tools {

/// A step, and the state that it starts from.
struct StepInTrace {
  const trace::Step& step;
  const trace::State& state;
};

struct CallDifference {
  std::string certain;  ///< How they differ; empty if they are the same call.
  /// A difference in bytes that may be padding or host pointers, which two equal runs do not share.
  std::string possible;
};

/// Holds what two steps were asked to do against each other, not what came of it.
CallDifference compare_calls(const StepInTrace& golden, const StepInTrace& actual,
                             const Counterparts& counterparts);

}  // namespace lockstep::tools
