#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

struct Verification {
  /// A pass if every step that is not marked as varying gave its golden.
  compare::Verdict verdict = compare::Verdict::incomplete;
  replay::Result result;  ///< Of the replay that shows why, if it is no pass.
  std::vector<compare::StepResult> varying;
  std::vector<compare::StepResult> need_zeros;  ///< Steps that read memory which nothing has written.
};

/// Replays a new trace on what recorded it, and writes into it which steps vary there, which bytes each
/// step writes, and which kernels the nearest PTX can stand for. Of the options, those that choose the engine
/// count.
Verification verify(const std::filesystem::path& trace, const replay::Options& reference,
                    const replay::Observer& observer = {});

}  // namespace lockstep::tools
