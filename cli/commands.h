#pragma once

// What the commands share. Each lives in a file of its own, and is listed in command_list.cpp.

#include "cli/options.h"
#include "cli/output.h"
#include "replay/replay.h"

namespace lockstep::cli {

enum ExitCode : int { exit_pass = 0, exit_mismatch = 1, exit_bad_input = 2, exit_incomplete = 3 };

int exit_code(compare::Verdict verdict);

/// In the order of the help.
std::vector<Command> all_commands();

void add_trace(Command& command, std::string& trace);
/// For each command that writes a file; add_json() and add_outputs() include it.
void add_force(Command& command);
void add_json(Command& command, std::string& json);
void add_policy(Command& command, std::string& policy);
/// --kernel and --skip-kernel, for a command without replay's options. `verb` starts the help, as in
/// "Record".
void add_kernel_filter(Command& command, KernelFilter& kernels, const std::string& verb);
void add_seconds(Command& command, const std::string& option, std::chrono::milliseconds& target,
                 std::string help, double least = 0.001);
/// The options for reports, which every command with a verdict has.
void add_outputs(Command& command, OutputOptions& outputs);
/// Call it after Command::runs(): it chooses the default engine before the command runs.
void add_replay_options(Command& command, replay::Options& options);

/// For replay::Observer::progress.
std::function<void(const compare::StepResult&, uint64_t, uint64_t)> shown_on(ProgressLine& line);

}  // namespace lockstep::cli
