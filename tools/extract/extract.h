#pragma once

// `lockstep extract`: some steps of a trace as a trace of their own. Nothing is executed.

#include <filesystem>

#include "trace/reader.h"

namespace lockstep::tools {

struct ExtractOptions {
  Range steps;
  Range frames;
  bool all_memory = false;  ///< Keep what the steps cannot be seen to reach, too.
};

/// What an extract holds, so that the caller need not open it, which would load its source's whole outline.
struct Extracted {
  Range steps;
  trace::Totals totals;
  trace::Ending ending;
};

/// Writes the trace, which appears at `output` only once it is whole.
/// Throws an Error if the source lacks any of the steps, or the state before them.
Extracted extract(const trace::Reader& source, const ExtractOptions& options,
                  const std::filesystem::path& output);

}  // namespace lockstep::tools
