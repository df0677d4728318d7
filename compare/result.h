#pragma once

// What a replay, or a comparison of files, found. Every report is made from this alone.

#include <set>

#include "compare/difference.h"
#include "trace/event.h"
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
  tolerated,  ///< It differs, but within the policy.
};

const char* to_string(Status status);
/// From the worst: faulted, differed, unchecked, tolerated, matched.
bool is_worse(Status status, Status than);

/// The worst figures among some differences; each may come from another.
struct WorstError {
  uint64_t differing_bytes = 0;
  bool measured = false;  ///< Whether any had a type. The rest means nothing otherwise.
  bool inferred = false;  ///< Whether any of those types was a guess.
  double max_abs = 0;
  double max_abs_of_peak = 0;
  double psnr = std::numeric_limits<double>::infinity();
  uint64_t max_steps = 0;
  uint64_t differing_pixels = 0;
  uint64_t non_finite = 0;  ///< As NonFinite::mismatched().

  void add(const WorstError& other);
  void add(const Difference& difference);
};

/// For `lockstep compare`, a pair of files.
struct StepResult {
  uint64_t step = 0;
  uint64_t frame = 0;
  std::string
      operation;  ///< "launch", "upload", "readback", "copy", "fill", "file", or an unmodelled call's name.
  std::string kernel;   ///< Of a launch; mangled.
  uint64_t launch = 0;  ///< Which recorded launch of that kernel, from 1.
  bool native = false;
  Status status = Status::unchecked;
  std::string reason;  ///< Why it faulted or is unchecked.
  /// An unchecked step has these too when it differed but cannot be blamed. Tolerated ones come last.
  std::vector<Difference> differences;
  std::optional<double> seconds;  ///< A launch's time on the device, with all phases of a native kernel.
  std::string fallback;           ///< Why the folder's native kernel was passed over.
  std::string on_cpu;             ///< Why a chain ran it on the cpu engine instead.
  std::vector<std::string> approximations;  ///< As in engine::LaunchReport.
  std::string label;                        ///< The NVTX ranges that were open.
  std::optional<trace::Variation> varies_on_reference;
  uint64_t poisoned_bytes = 0;  ///< Bytes that the reference writes, and that still hold poison.
  Hash digest;                  ///< Of all that differs from the golden, to tell runs apart.

  bool is_mismatch() const { return status == Status::differed || status == Status::faulted; }
  bool passed() const { return status == Status::matched || status == Status::tolerated; }
  WorstError worst() const;
};

/// Mismatched and tolerated steps count as checked too.
struct Tally {
  uint64_t checked = 0;
  uint64_t mismatched = 0;
  uint64_t unchecked = 0;
  uint64_t tolerated = 0;

  uint64_t total() const { return checked + unchecked; }
};

struct KernelTally {
  std::string name;
  Tally launches;
  uint64_t native = 0;
  WorstError worst;
  uint64_t fallbacks = 0;
  uint64_t on_cpu = 0;
  uint64_t timed = 0;  ///< The launches whose time is known.
  double seconds = 0;  ///< Their sum.
  std::set<std::string> approximations;
};

/// Launches of a kernel that did not run where they were meant to, skipped ones in a chain included.
struct Fallback {
  std::string kernel;
  std::string reason;  ///< The first one's.
  uint64_t launches = 0;
};

/// A step that did not give the same result in every run.
struct Flaky {
  uint64_t step = 0;
  std::string name;  ///< A mangled kernel name, or else an operation.
  uint32_t outcomes = 0;
  uint32_t mismatched_runs = 0;
};

/// The steps of one row in one column.
struct GridCell {
  uint32_t row = 0;
  uint64_t frame = 0;               ///< The first of its column.
  Status status = Status::matched;  ///< The worst.
  uint64_t step = 0;                ///< The first with that status.
  uint64_t steps = 0;
  WorstError worst;
};

/// Every selected step, by frame and kernel.
struct Grid {
  struct Row {
    std::string name;  ///< A mangled kernel name, or else an operation.
    bool is_kernel = false;
  };

  std::vector<Row> rows;           ///< In order of first step.
  std::vector<GridCell> cells;     ///< Those with steps, by frame.
  uint64_t frames_per_column = 1;  ///< It doubles whenever there are over `most_cells`.
  static constexpr size_t most_cells = 16384;
};

/// The `metrics` of `lockstep compare`, over all that was measured, identical or not.
struct FileMetrics {
  uint64_t pixels = 0;  ///< Summed, like the next two.
  uint64_t differing_pixels = 0;
  uint64_t non_finite = 0;  ///< As NonFinite::mismatched().
  double max_abs = 0;       ///< The worst of any image, like all that follow.
  double psnr = std::numeric_limits<double>::infinity();
  std::optional<double> ssim;
  std::optional<double> flip_mean;
  std::optional<double> flip_max;
};

/// What `lockstep compare` was given. Each pair of files is a step with the operation "file"; one that
/// could not be measured (a missing frame, another size) has a `reason` and no differences.
struct FileComparison {
  struct Pair {
    uint64_t frame = 1;  ///< The number in the files' names.
    std::string golden;  ///< Without the folder. Empty if the file is missing.
    std::string actual;
    Status status = Status::unchecked;
    std::optional<FileMetrics> metrics;
  };

  std::string golden;
  std::string actual;
  bool folders = false;
  std::vector<Pair> pairs;             ///< Step N is pairs[N - 1].
  std::optional<FileMetrics> metrics;  ///< Nothing if no pair could be measured.
};

/// One replay of a bisection.
struct Probe {
  Mode mode = Mode::chained;
  Range steps;
  std::set<std::string> native;  ///< The native kernels that were switched on.
  Verdict verdict = Verdict::incomplete;
};

struct Culprit {
  enum class Proof : uint8_t {
    switching,  ///< The outputs fail with it switched on, and pass with it off.
    starting,   ///< They fail in a chain that starts at its step, and pass in one that starts after it.
    isolation,  ///< It breaks the policy on golden inputs.
  };

  std::string name;  ///< A mangled kernel name.
  Proof proof = Proof::switching;
  std::vector<std::string> together_with;  ///< Without any one of these, the outputs pass.
  std::optional<StepResult> first_bad;     ///< Nothing if the trace's goldens cannot show it.
  Probe reproducer;                        ///< A replay that fails because of it.
  std::string command;                     ///< That replay, quoted for a shell.
};

const char* to_string(Culprit::Proof proof);

struct Bisection {
  std::vector<Culprit> culprits;      ///< In order of first launch.
  std::vector<std::string> suspects;  ///< Kernels that could be neither blamed nor cleared.
  bool fails_without_native = false;
  std::vector<Probe> probes;
};

/// In pages. Steps whose hashes match need nothing read to compare them.
struct Reads {
  uint64_t read_back = 0;  ///< From the engine, to compare.
  uint64_t goldens = 0;    ///< Decompressed from the trace, to compare.
  uint64_t inputs = 0;     ///< Decompressed for the engine: modules, uploads and states to start from.
};

struct Result {
  std::optional<FileComparison> files;  ///< With it, the trace, the engine and the mode mean nothing.
  std::optional<Bisection> bisection;   ///< With it, the rest is that of its first replay.

  std::string trace;
  trace::Goldens goldens = trace::Goldens::steps;
  trace::Device recorded_on;

  std::string engine;
  std::string device;
  std::string architecture;
  std::string driver;
  std::string library;  ///< These three as in engine::Description.
  std::vector<std::string> switches;
  std::vector<std::string> workarounds;
  std::string engine_problem;  ///< Why the engine did not start at all.
  Mode mode = Mode::isolated;
  uint64_t moved = 0;  ///< Address ranges, variables, functions and handles that were relocated.
  Reads pages;

  std::string policy;  ///< Its file; empty for the default, identical bits.

  Tally steps;
  uint64_t skipped = 0;
  uint64_t skipped_native = 0;       ///< Native launches that ran in a chain without being judged.
  std::vector<KernelTally> kernels;  ///< In order of first launch.
  std::vector<Fallback> fallbacks;   ///< From a native kernel to the recorded one.
  std::vector<Fallback> on_cpu;      ///< From the engine to the cpu engine.
  /// The first `findings_kept` of each kind; the tallies count them all.
  std::vector<StepResult> mismatches;
  std::vector<StepResult> unchecked;
  std::vector<StepResult> tolerated;
  static constexpr size_t findings_kept = 1000;
  Grid grid;

  uint64_t vary_on_reference = 0;  ///< Selected steps that the trace marks so.
  uint32_t runs = 1;               ///< Each step's result is its worst of them.
  std::vector<Flaky> flaky;        ///< In order.
  bool poisoned = false;
  std::string other_trace;  ///< Of `lockstep diff`, which runs no engine: what stands in its place.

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
