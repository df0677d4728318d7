#pragma once

// What `replay`, `bisect` and `explain` share.

#include "cli/commands.h"
#include "tools/explain/result.h"

namespace lockstep::cli {

struct ReplayArguments {
  std::string trace;
  replay::Options options;
  std::string policy;
  std::string save;
  OutputOptions outputs;
};

void add_replay_arguments(Command& command, ReplayArguments& arguments);

using TraceResult = std::variant<replay::Result, tools::Bisection, explainer::Result>;
using TraceCommand =
    std::function<TraceResult(const trace::Reader&, const replay::Options&, const replay::Observer&)>;

/// Adds what to try to the reason why an engine did not start.
std::string with_engine_advice(const std::string& problem);

/// Opens the inputs, writes the outputs for what `judge` finds, and returns the exit code.
int judge_trace(const ReplayArguments& arguments, const TraceCommand& judge);

}  // namespace lockstep::cli
