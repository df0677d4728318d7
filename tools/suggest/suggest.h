#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

struct Suggestion {
  std::string text;  ///< A commented policy.
  size_t rules = 0;
  /// What it does not accept, one line each. Empty when `result` is a pass.
  std::vector<std::string> refusals;
  replay::Result result;  ///< Of a last replay under `text`.
};

/// Replays until every difference that has a type has a rule, and sets each rule's limits a little beyond
/// what was measured. The policy in `options` is not used.
Suggestion suggest_policy(const trace::Reader& reader, replay::Options options,
                          const replay::Observer& observer = {});

}  // namespace lockstep::tools
