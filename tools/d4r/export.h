#pragma once

// `lockstep export --format d4r`: launches as d4r's dumps, with their goldens as gpu-output.

#include "trace/reader.h"

namespace lockstep::tools::d4r {

struct ExportedDump {
  std::string name;                  ///< Of its folder.
  std::vector<std::string> missing;  ///< What the launch needs or did, and the dump does not hold.
};

/// Writes a dump in `folder` for each launch among `steps`. A dump that lacks anything gets no gpu-output,
/// so that nothing can pass against it. Throws an Error if there is no launch, or the trace has no pages.
std::vector<ExportedDump> export_dumps(const trace::Reader& reader, const Range& steps,
                                       const std::filesystem::path& folder);

}  // namespace lockstep::tools::d4r
