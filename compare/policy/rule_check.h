#pragma once

// Holds contents against the rules that match_rules() chose for them. Call judge() for each target of a step,
// and then conclude() once.

#include "compare/policy/foreign_bytes.h"
#include "compare/policy/rule_match.h"

namespace lockstep::compare {

/// A layout to show bytes in when nothing gives them one.
struct Guess {
  uint64_t offset = 0;
  image::Layout layout;
};

struct CheckOptions {
  /// The byte of the target at which the contents start. They must cover every byte that differs, and the
  /// whole of each match that holds such a byte.
  uint64_t start = 0;
  std::optional<Guess> guess;
  std::vector<StoredKind> stored;  ///< As find_foreign_bytes() takes them.
  bool ssim = false;  ///< Measure SSIM even if no rule asks for it; `flip` does the same for FLIP.
  bool flip = false;
  /// Measure what is identical too. Such a Difference is not found(), and is tolerated.
  bool keep_identical = false;
  uint64_t* evidence_budget = nullptr;  ///< The bytes of evidence that may still be kept; judge() lowers it.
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
