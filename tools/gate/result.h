#pragma once

// What a gate found: many results, and one verdict.

#include "replay/result.h"

namespace lockstep::gate {

/// What a baseline keeps of each kernel.
enum class Figure : uint8_t {
  mismatched,
  faulted,
  unchecked,
  non_finite,
  max_abs,
  psnr,
  untyped_bytes,
  native,
  seconds
};

/// Its key in a baseline.
const char* to_string(Figure figure);

/// A figure that is not what the baseline accepts.
struct Change {
  std::string kernel;  ///< Mangled; empty for the steps that are no launch.
  Figure figure = Figure::mismatched;
  double accepted = 0;
  double now = 0;
};

/// From best to worst.
enum class Outcome : uint8_t {
  passed,
  fixed,  ///< A known failure that passes.
  known_failure,
  incomplete,
  worse,  ///< Worse than the baseline.
  failed,
};

const char* to_string(Outcome outcome);
compare::Verdict verdict_of(Outcome outcome);

/// One trace on one engine under one policy, or a shard's part of that.
struct RunResult {
  std::string name;
  std::string known_failure;  ///< Why the suite expects a mismatch.
  uint32_t part = 1;          ///< Of `parts`, where the run is split over shards.
  uint32_t parts = 1;
  std::string error;  ///< Why an input could not be read. `result` then names only the trace and the engine.
  replay::Result result;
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

  compare::Verdict verdict() const;
  bool has_error() const;
};

/// Whether a remark on a part of a replay holds of the whole only if every part makes it.
bool needs_every_part(const compare::Remark& remark);

}  // namespace lockstep::gate
