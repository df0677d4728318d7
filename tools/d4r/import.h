#pragma once

// `lockstep import`: d4r's launch dumps as a trace, one step for each.

#include <filesystem>
#include <string>
#include <vector>

#include "trace/metadata.h"

namespace lockstep::tools::d4r {

struct ImportOptions {
  std::filesystem::path folder;  ///< A dump, or a folder of them.
  std::filesystem::path trace;
  std::vector<std::string> modules;  ///< PTX files and fatbins, or folders of them.
  trace::Header header;
};

struct ImportedDump {
  std::filesystem::path folder;
  bool has_code = false;
  std::string problem;  ///< Why it can never be checked; empty if it can be.
};

/// Returns the dumps in the order of their steps. Those with a problem come last, behind a blind spot.
/// Throws an Error on bad input, and then leaves any file at `trace` as it was.
std::vector<ImportedDump> import_dumps(const ImportOptions& options);

}  // namespace lockstep::tools::d4r
