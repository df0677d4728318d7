#pragma once

// What a gate found: many results, and one verdict.

#include <map>

#include "replay/result.h"

namespace lockstep::gate {

/// What a baseline keeps of each kernel, and of each of its outputs.
enum class Figure : uint8_t {
  mismatched,
  faulted,
  unchecked,
  non_finite,
  max_abs,
  psnr,
  untyped_bytes,
  mismatched_bytes,
  native,
  on_cpu,
  seconds
};
inline constexpr size_t figure_count = static_cast<size_t>(Figure::seconds) + 1;

/// Its key in a baseline.
const char* to_string(Figure figure);

using Figures = std::map<Figure, double>;
/// By kernel, then by each output that differs. The steps that are no launch have an empty name.
using OutputFigures = std::map<std::string, std::map<std::string, Figures>>;

inline constexpr const char* other_steps = "(other steps)";
/// Demangled, or `other_steps` for an empty name.
std::string title_of_kernel(const std::string& kernel);

/// A figure that is not what the baseline accepts.
struct Change {
  std::string kernel;  ///< Mangled; empty for the steps that are no launch.
  Figure figure = Figure::mismatched;
  double accepted = 0;
  double now = 0;
  std::string output;  ///< Empty for a figure of the whole kernel.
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

/// The shard that ran a part of a run.
struct PartSource {
  uint32_t shard = 1;
  uint32_t shards = 1;
  uint64_t position = 0;   ///< Among that shard's runs.
  uint64_t last_step = 0;  ///< Of the part's findings.
};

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
  std::string trace;                    ///< Its fingerprint, for a baseline.
  OutputFigures outputs;
  /// Of a chain that is a known failure: whether each kernel fails on golden inputs, where that is known.
  std::map<std::string, bool> fails_alone;
  std::vector<std::string> unexcused;  ///< Kernels that mismatch, and that the known failure does not cover.
  std::vector<PartSource> sources;     ///< Of a run that was merged, in order.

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
  std::vector<std::string> shortfalls;  ///< Those of no one run.

  compare::Verdict verdict() const;
  bool has_error() const;
};

/// Whether a remark on a part of a replay holds of the whole only if every part makes it.
bool needs_every_part(const compare::Remark& remark);

}  // namespace lockstep::gate
