#pragma once

// What a replay found. Every report is made from this alone.

#include "compare/difference.h"
#include "trace/metadata.h"

namespace lockstep::compare {

enum class Verdict : uint8_t { pass, mismatch, incomplete };
enum class Mode : uint8_t { isolated, chained };

const char* to_string(Verdict verdict);
const char* to_string(Mode mode);

enum class Status : uint8_t {
  matched,
  differed,
  faulted,  ///< Or hung.
  unchecked,
};

const char* to_string(Status status);

struct StepResult {
  uint64_t step = 0;
  uint64_t frame = 0;
  std::string operation;  ///< "launch", "upload", "readback", "copy", "fill", or an unmodelled call's name.
  std::string kernel;     ///< Of a launch; mangled.
  uint64_t launch = 0;    ///< Which recorded launch of that kernel, from 1.
  bool native = false;
  Status status = Status::unchecked;
  std::string reason;  ///< Why it faulted or is unchecked.
  /// An unchecked step has these too when it differed but cannot be blamed.
  std::vector<Difference> differences;

  bool is_mismatch() const { return status == Status::differed || status == Status::faulted; }
};

/// Mismatched steps count as checked too.
struct Tally {
  uint64_t checked = 0;
  uint64_t mismatched = 0;
  uint64_t unchecked = 0;

  uint64_t total() const { return checked + unchecked; }
};

struct KernelTally {
  std::string name;
  Tally launches;
  uint64_t native = 0;
};

struct Result {
  std::string trace;
  trace::Goldens goldens = trace::Goldens::steps;
  trace::Device recorded_on;

  std::string engine;
  std::string device;
  std::string architecture;
  std::string driver;
  std::string engine_problem;  ///< Why the engine did not start at all.
  Mode mode = Mode::isolated;
  uint64_t moved = 0;  ///< Address ranges, variables, functions and handles that were relocated.

  Tally steps;
  uint64_t skipped = 0;
  uint64_t skipped_native = 0;       ///< Native launches that ran in a chain without being judged.
  std::vector<KernelTally> kernels;  ///< In order of first launch.
  /// The first `findings_kept` of each kind; the tallies count them all.
  std::vector<StepResult> mismatches;
  std::vector<StepResult> unchecked;
  static constexpr size_t findings_kept = 1000;

  /// Reasons, apart from unchecked steps, for which the run cannot pass.
  std::vector<std::string> shortfalls;
  /// What the reader of the verdict should know, though it does not change it.
  std::vector<std::string> notes;

  uint64_t launches() const;
  uint64_t native_launches() const;
  /// Derived, never stored: no path can report a pass that the tallies do not bear out.
  Verdict verdict() const;
};

}  // namespace lockstep::compare
