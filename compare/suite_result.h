#pragma once

// What a gate found: many results, and one verdict.

#include "compare/result.h"

namespace lockstep::compare {

/// A figure that is not what the baseline accepts.
struct Change {
  std::string kernel;  ///< Mangled; empty for the steps that are no launch.
  std::string figure;  ///< As the baseline names it.
  double accepted = 0;
  double now = 0;
};

enum class Outcome : uint8_t {
  passed,
  fixed,  ///< A known failure that passes.
  known_failure,
  incomplete,
  worse,  ///< Than the baseline.
  failed,
};

const char* to_string(Outcome outcome);
Verdict verdict_of(Outcome outcome);

/// One trace on one engine under one policy, or a shard's part of that.
struct RunResult {
  std::string name;
  std::string known_failure;  ///< Why the suite expects a mismatch.
  uint32_t part = 1;
  uint32_t parts = 1;
  std::string error;  ///< The input that could not be read. `result` then holds little.
  Result result;
  std::vector<Change> worse;
  std::vector<Change> better;
  std::vector<std::string> shortfalls;  ///< The gate's own, beside the result's.

  bool is_whole() const { return parts == 1; }
  Outcome outcome() const;
};

struct Shard {
  uint32_t index = 1;
  uint32_t count = 1;
};

struct SuiteResult {
  std::string suite;
  Shard shard;
  std::vector<RunResult> runs;  ///< In the suite's order.
  std::vector<std::string> notes;

  Verdict verdict() const;
  bool has_error() const;
};

inline constexpr const char* no_native_launch = "no launch ran a native kernel";

/// What a part of a replay says of itself, and need not hold of the whole.
bool holds_only_of_part(const std::string& remark);

/// Adds to `whole` the result of the steps that follow its own in an isolated replay.
void append_part(Result& whole, const Result& next);

}  // namespace lockstep::compare
