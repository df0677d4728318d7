#pragma once

// `lockstep explain`: from one value of one step to the instruction behind it. README.md has the method.

#include "replay/replay.h"
#include "tools/explain/result.h"

namespace lockstep::explainer {

/// What is left out follows from the first mismatch.
struct Question {
  uint64_t step = 0;
  trace::ResourceId resource = 0;
  std::optional<compare::Position> at;
  std::optional<uint64_t> byte;
  std::filesystem::path reproducer;  ///< A folder to write one to.
};

/// Replays the trace, and gives an account of one value of a selected step. The verdict is
/// the replay's; what cannot be explained is a note. Throws as replay() does, and for a place that is not
/// there.
Result explain(const trace::Reader& reader, const replay::Options& options, const Question& question,
               const replay::Observer& observer = {});

}  // namespace lockstep::explainer
