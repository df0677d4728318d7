#pragma once

#include <string>
#include <vector>

#include "tools/bisect/prober.h"

namespace lockstep::tools {

struct Partners {
  /// Each fails together with the first kernel, and passes without any one of its members.
  std::vector<Names> groups;
  Names cleared;     ///< Kernels that the failure was shown not to need.
  std::string note;  ///< Which replays this took.
};

/// A chain from the launch `first` fails by step `last`, and one that starts after it passes. Finds those of
/// the recorded kernels `later` whose errors that failure needs too.
///
/// A recorded kernel is switched off by running it on the cpu engine. Its golden would not do: that also
/// wipes out the drift that passes through it, and any kernel on the way to the output would seem to be
/// needed.
Partners find_partners(Prober& prober, const compare::StepResult& first, Names later, uint64_t last);

}  // namespace lockstep::tools
