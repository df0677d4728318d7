#pragma once

// Holds contents against the claims on them. For a pair of files:
//
//   const Subject subject{.operation = "file", .file = name, .frame = frame, .label = name,
//                         .size = layout.bytes(), .layout = layout};
//   const std::vector<Claim> claims = claims_on(policy, subject);  // Gather their rules for note_policy().
//   step.differences = judge(subject, claims, {golden, actual}, options);
//   conclude(step, first_problem(claims));
//   ledger.add(std::move(step));

#include "compare/claim.h"

namespace lockstep::compare {

/// A layout to show bytes in when nothing gives them one.
struct Guess {
  uint64_t offset = 0;
  image::Layout layout;
};

struct JudgeOptions {
  /// The byte of the subject at which the contents start. They reach over every byte that differs, and
  /// over each claim that holds one.
  uint64_t start = 0;
  std::optional<Guess> guess;
  bool ssim = false;  ///< Measure these even if no rule asks.
  bool flip = false;
  /// Measure what is identical too. Such a Difference is not found(), and is tolerated.
  bool keep_identical = false;
  uint64_t* evidence_budget = nullptr;  ///< Counts down.
  ThreadPool* pool = nullptr;
};

/// One Difference for each claim whose bytes differ, and one for the bytes under no claim.
std::vector<Difference> judge(const Subject& subject, const std::vector<Claim>& claims,
                              const Contents& contents, const JudgeOptions& options);

std::string first_problem(const std::vector<Claim>& claims);

/// Sets a step's status from its differences, and puts the tolerated ones last. With a `problem` the step
/// is unchecked, unless something has a violation.
void conclude(StepResult& step, const std::string& problem);

}  // namespace lockstep::compare
