#pragma once

#include "replay/replay.h"

namespace lockstep::tools {

struct Suggestion {
  std::string text;  ///< A commented policy.
  size_t rules = 0;
  /// What it does not accept, one line each. Empty when `verdict` is a pass.
  std::vector<std::string> refusals;
  std::vector<std::string> forced;  ///< Errors that it accepts although rounding cannot explain them.
  compare::Verdict verdict =
      compare::Verdict::pass;  ///< The worst of a last replay of each trace under `text`.
};

/// Replays until every difference that has a type has a rule, and sets each rule's limits to allow such noise
/// as was measured. Only with `force` does an error get a rule if rounding cannot explain it. The policy in
/// `options` is not used.
Suggestion suggest_policy(const std::vector<const trace::Reader*>& traces, const replay::Options& options,
                          bool force = false, const replay::Observer& observer = {});

}  // namespace lockstep::tools
