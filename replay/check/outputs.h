#pragma once

// Chains that are judged by their outputs alone: readbacks, writes to memory that others can read, launches
// that end a frame, and steps that a rule with `output = true` matches. The steps between may differ in any
// way, but must run.

#include "replay/options.h"
#include "trace/reader.h"
#include "trace/state.h"

namespace lockstep::replay {

/// The options for such a chain. A kernel pattern no longer selects: its launches become the only outputs.
/// Throws an Error if isolated replay was asked for.
Options judging_outputs(Options options);

bool is_output(const trace::Step& step, const trace::State& state, trace::Goldens goldens,
               const Options& options);

/// Whether the engine's differences reach memory that others can read. That makes an output of any step.
bool exposes_differences(const compare::StepResult& step, const trace::State& state, const Options& options);

/// The numbers of the selected outputs, ascending.
std::vector<uint64_t> output_steps(const trace::Reader& reader, const Options& options);

/// Lets a judged step that is no output pass. Its differences keep their violations.
void waive_differences(compare::StepResult& step);

/// Whether the step is wrong by more than the lack of a rule: it faults, makes or loses a NaN or an infinity,
/// or breaks a rule. A policy with no rules asks for identical bits everywhere, so any difference will do.
bool breaks_policy(const compare::StepResult& step, const compare::Policy& policy);

/// Says what was judged, and keeps a run with no output from passing.
void note_outputs(const trace::Reader& reader, const Options& options, compare::Findings& result);

}  // namespace lockstep::replay
