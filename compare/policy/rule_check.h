#pragma once

// Holds contents against the matches on them. For a pair of files:
//
//   const Target target{.operation = "file", .file = name, .frame = frame, .label = name,
//                         .size = layout.bytes(), .layout = layout};
//   const std::vector<RuleMatch> matches = match_rules(policy, target);  // Gather their rules for
//   note_policy(). step.differences = judge(target, matches, {golden, actual}, options); conclude(step,
//   first_problem(matches)); builder.add(std::move(step));

#include "compare/policy/rule_match.h"

namespace lockstep::compare {

/// A layout to show bytes in when nothing gives them one.
struct Guess {
  uint64_t offset = 0;
  image::Layout layout;
};

struct CheckOptions {
  /// The byte of the target at which the contents start. They reach over every byte that differs, and
  /// over each match that holds one.
  uint64_t start = 0;
  std::optional<Guess> guess;
  bool ssim = false;  ///< Measure these even if no rule asks.
  bool flip = false;
  /// Measure what is identical too. Such a Difference is not found(), and is tolerated.
  bool keep_identical = false;
  uint64_t* evidence_budget = nullptr;  ///< Counts down.
  ThreadPool* pool = nullptr;
};

/// One Difference for each match whose bytes differ, and one for the bytes under no match.
std::vector<Difference> judge(const Target& target, const std::vector<RuleMatch>& matches,
                              const Contents& contents, const CheckOptions& options);

std::string first_problem(const std::vector<RuleMatch>& matches);

/// Sets a step's status from its differences, and puts the tolerated ones last. With a `problem` the step
/// is unchecked, unless something has a violation.
void conclude(StepResult& step, const std::string& problem);

}  // namespace lockstep::compare
