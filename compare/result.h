#pragma once

// What comparing steps with their goldens found. Each command builds its own result type on `Findings`.

#include <set>
#include <variant>

#include "compare/difference.h"
#include "compare/operation.h"
#include "compare/sentence.h"
#include "trace/metadata.h"

namespace lockstep::compare {

enum class Verdict : uint8_t { pass, mismatch, incomplete };
enum class Mode : uint8_t { isolated, chained };

const char* to_string(Verdict verdict);
const char* to_string(Mode mode);

enum class Status : uint8_t {
  matched,
  differed,
  faulted,  ///< It crashed or hung.
  unchecked,
  tolerated,  ///< It differs, but within the policy.
};

const char* to_string(Status status);
Verdict verdict_of(Status status);
/// The order, worst first: faulted, differed, unchecked, tolerated, matched.
bool is_worse(Status status, Status than);

/// Where the differences of a step in a chain come from. It explains a status, and never changes one.
enum class ErrorSource : uint8_t {
  unknown,
  own,      ///< The step made them: all that it can read was golden.
  inputs,   ///< It can read what differed already, so it may only inherit them.
  earlier,  ///< They were there before, byte for byte, in a page that the step wrote to.
};

const char* to_string(ErrorSource source);

/// The worst of each figure over some differences. Two figures need not come from the same one.
struct WorstError {
  uint64_t differing_bytes = 0;
  bool measured = false;  ///< Whether any had a type. If not, only `differing_bytes` counts.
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

/// How one step, or one pair of files, compared with its golden.
struct StepResult {
  uint64_t step = 0;
  uint64_t frame = 0;
  Operation operation = Operation::unmodelled;
  std::string call;     ///< The name of an unmodelled one.
  std::string kernel;   ///< Of a launch; mangled.
  uint64_t launch = 0;  ///< Which recorded launch of that kernel, from 1.
  bool native = false;
  Status status = Status::unchecked;
  std::string reason;  ///< Why it faulted or is unchecked.
  /// An unchecked step has these too when it differed but cannot be blamed. Tolerated ones come last.
  std::vector<Difference> differences;
  std::optional<double> seconds;  ///< A launch's time on the device, with all phases of a native kernel.
  std::string fallback;           ///< Why the folder's native kernel was passed over.
  std::string on_cpu;             ///< Why a chain ran it on the CPU fallback.
  std::vector<std::string> approximations;  ///< As in engine::LaunchReport.
  std::string label;                        ///< The NVTX ranges that were open.
  std::optional<trace::Variation> varies_on_reference;
  uint64_t poisoned_bytes = 0;  ///< Bytes that the reference writes, and that still hold poison.
  Hash digest;                  ///< Of all that differs from the golden, to tell runs apart.
  ErrorSource source = ErrorSource::unknown;
  bool waived = false;  ///< It is tolerated only because it is no output.

  bool is_mismatch() const { return status == Status::differed || status == Status::faulted; }
  bool passed() const { return status == Status::matched || status == Status::tolerated; }
  WorstError worst() const;
  /// As in "readback"; for an unmodelled call, its name.
  std::string operation_name() const;
  /// The mangled kernel of a launch, or else operation_name().
  std::string name() const { return launch != 0 ? kernel : operation_name(); }
};

/// Mismatched steps, by their ErrorSource.
struct SourceTally {
  uint64_t own = 0;
  uint64_t inputs = 0;
  uint64_t earlier = 0;

  uint64_t inherited() const { return inputs + earlier; }
};

/// Mismatched and tolerated steps count as checked too.
struct Tally {
  uint64_t checked = 0;
  uint64_t mismatched = 0;
  uint64_t unchecked = 0;
  uint64_t tolerated = 0;
  SourceTally sources;

  uint64_t total() const { return checked + unchecked; }
};

/// The launches of one kernel. Merging adds up every number in here.
struct KernelTally {
  std::string name;
  Tally launches;
  uint64_t native = 0;
  WorstError worst;
  uint64_t fallbacks = 0;
  uint64_t on_cpu = 0;
  uint64_t timed = 0;  ///< The launches whose time is known.
  double seconds = 0;  ///< The sum of those times.
  std::set<std::string> approximations;
};

/// The steps of one kernel or operation in one column of frames. All after `frame` but `steps` is of the
/// worst of them; among equals, the first.
struct GridCell {
  uint32_t row = 0;
  uint64_t frame = 0;  ///< The first of its column.
  Status status = Status::matched;
  uint64_t step = 0;
  uint64_t steps = 0;
  WorstError worst;
  ErrorSource source = ErrorSource::unknown;
  bool waived = false;
};

/// Every selected step, by frame and kernel.
struct Grid {
  struct Row {
    std::string name;  ///< As StepResult::name().
    bool is_kernel = false;
  };

  std::vector<Row> rows;           ///< In order of first step.
  std::vector<GridCell> cells;     ///< Those with steps, by frame.
  uint64_t frames_per_column = 1;  ///< It doubles whenever there are over `most_cells`.
  static constexpr size_t most_cells = 16384;
};

/// Native kernels were given or required, and no selected launch ran one.
struct NoNativeLaunch {
  friend bool operator==(const NoNativeLaunch&, const NoNativeLaunch&) = default;
};

/// Kernels were skipped, and only copies and fills are selected.
struct NoLaunchLeft {
  friend bool operator==(const NoLaunchLeft&, const NoLaunchLeft&) = default;
};

/// The selected steps or frames reach outside those of the trace.
struct OutOfRange {
  bool of_frames = false;
  Range asked;
  Range held;
  friend bool operator==(const OutOfRange&, const OutOfRange&) = default;
};

/// A shortfall or a note. One that code must recognise has a type; the rest are sentences that are only
/// shown.
using Remark = std::variant<Sentence, NoNativeLaunch, OutOfRange, NoLaunchLeft>;

std::string to_string(const Remark& remark);

/// The part that the results of all commands share, and that alone decides the verdict.
struct Findings {
  std::string policy;  ///< Its file; empty for the default, identical bits.

  Tally steps;
  uint64_t skipped = 0;
  uint64_t vary_on_reference = 0;    ///< Selected steps that the trace marks as varying from run to run.
  std::vector<KernelTally> kernels;  ///< In order of first launch.
  /// The first `findings_kept` of each kind; the tallies count them all.
  std::vector<StepResult> mismatches;
  std::vector<StepResult> unchecked;
  std::vector<StepResult> tolerated;
  static constexpr size_t findings_kept = 1000;
  Grid grid;

  /// Reasons, apart from unchecked steps, for which the run cannot pass.
  std::vector<Remark> shortfalls;
  /// What the reader of the verdict should know, though it does not change it.
  std::vector<Remark> notes;

  uint64_t launches() const;
  uint64_t native_launches() const;
  /// Derived, never stored: no path can report a pass that the tallies do not bear out.
  Verdict verdict() const;
};

}  // namespace lockstep::compare
