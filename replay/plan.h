#pragma once

#include <map>
#include <set>

#include "engine/engine.h"
#include "replay/native/runs.h"
#include "replay/options.h"
#include "replay/output_sink.h"
#include "trace/checkpoint.h"
#include "trace/state.h"

namespace lockstep::replay {

/// Addresses that buffers covered at any time in the replay, merged where they overlap or touch. Each
/// region moves as one, so an address means the same place all through the replay: when it is freed and
/// reused, and when it is both the end of one buffer and the start of the next.
struct Region {
  engine::AddressRange range;
  trace::ResourceId last_buffer = 0;
  /// The steps after which its first buffer and its last were made. The first is 0 where it is not known.
  Range made;
};

/// What has to be known before the first step runs.
struct Plan {
  compare::Mode mode = compare::Mode::isolated;
  /// Whether golden state can replace running the earlier steps, so that a worker may start at a checkpoint.
  bool seeks = false;
  bool poisons = false;         ///< Memory that the trace knows to be unwritten holds poison.
  trace::Checkpoint start;      ///< It precedes every selected step.
  std::vector<Region> regions;  ///< Ascending.
  NativeRuns runs;
  uint64_t selected = 0;  ///< How many steps are selected. A native engine's run counts as one.
  uint64_t skipped = 0;
  uint64_t first_step = 0;        ///< The first that is selected.
  uint64_t last_step = 0;         ///< The last that is selected.
  std::set<std::string> kernels;  ///< The names that may be launched: in a chain, skipped steps run too.
  std::set<std::string> all_kernels;
  std::map<std::string, uint64_t> skipped_kernels;  ///< By --skip-kernel, with their launches in the trace.
  /// The kernels of the launches that will run, each with its module.
  std::map<trace::KernelId, trace::ModuleId> launched;
  /// What was asked for, but is not in the trace.
  std::vector<compare::Remark> shortfalls;

  // What the worker needs of replay()'s Observer and CpuUse.
  std::optional<OutputSink::Kind> collects;
  uint64_t evidence_budget = 0;
  KernelNames cpu_kernels;

  /// With a value, native kernels go through a Perturber that keeps this trial's results.
  std::optional<uint32_t> trial;

  /// Whether a chain takes inputs to exposed memory as apply_input() does. One whose outputs are collected
  /// for a new trace takes whole pages, because that trace will say so.
  bool keeps_drift_beside_inputs() const { return !collects; }
};

/// Reads and validates the trace's events. With `may_seek` it reads only from the checkpoint before the
/// selection to the selection's end, and from the last checkpoint on. Throws an Error when the options do not
/// suit the trace.
Plan make_plan(const trace::Reader& reader, const Options& options,
               std::optional<OutputSink::Kind> collects = {}, bool may_seek = true);

/// Follows a trace's steps in order, naming each and saying whether it is selected.
class StepFilter {
 public:
  /// `before` is the census of what precedes the first step that it is given; none of that is selected.
  StepFilter(Selection selection, trace::Goldens goldens, const NativeRuns* runs = nullptr,
             const trace::Census& before = {});

  /// A result that names the step and is still unchecked; nothing if the step is not selected. A native
  /// engine's run is named at its last step alone.
  std::optional<compare::StepResult> next(const trace::Step& step, const trace::State& state);

 private:
  struct KernelProgress {
    std::optional<bool> selected;
    uint64_t launches = 0;
  };

  Selection selection_;
  trace::Goldens goldens_;
  const NativeRuns* runs_;
  std::map<std::string, KernelProgress> kernels_;
  bool has_selected_ = false;
};

}  // namespace lockstep::replay
