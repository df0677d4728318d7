#pragma once

// The searches of `lockstep bisect`, over an oracle. They know nothing of traces or engines.
//
// Blame takes two trials: one that fails with the thing, and one that passes without it. An inconclusive
// trial is neither.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/range.h"

namespace lockstep::tools {

enum class Outcome : uint8_t { passes, fails, inconclusive };

struct Trial {
  Outcome outcome = Outcome::inconclusive;
  uint64_t failed_at = 0;  ///< The earliest step at which it could have ended and still failed.
  uint64_t first_difference = UINT64_MAX;  ///< All steps before it are known to be exact.
};

/// A kernel or a native engine that a trial can switch on and off.
struct Unit {
  std::string name;
  std::vector<uint64_t> steps;  ///< Those that it replaces, ascending.
};

using Names = std::set<std::string>;

/// Runs `steps` from golden state with only these units on.
using Oracle = std::function<Trial(const Names& on, const Range& steps)>;

/// Units that fail together, none of which could be shown to be unnecessary for that.
struct Group {
  Names culprits;   ///< Without any one of them the rest pass.
  Names undecided;  ///< Without one of them the trial was inconclusive.
  Range steps;      ///< The steps of the trial in which they fail.
};

struct Findings {
  std::vector<Group> groups;
  bool fails_with_none = false;
  bool rest_passes = false;  ///< A trial with all but the culprits on has passed.
};

/// `all` is the failed trial of all units over `steps`. No trial is asked for twice.
Findings find_culprits(const std::vector<Unit>& units, const Range& steps, const Trial& all,
                       const Oracle& oracle);

/// The latest start from which a chain fails, and the earliest after it from which it passes. Only
/// inconclusive starts lie between the two.
struct Boundary {
  size_t last_failing = 0;
  size_t first_passing = 0;
};

/// Searches `count` ascending starts. The first is known to fail, and a start after them all to pass.
Boundary find_boundary(size_t count, const std::function<Outcome(size_t start)>& oracle);

}  // namespace lockstep::tools
