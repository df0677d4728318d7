#pragma once

// `lockstep manifest`: ties a tree of ports to the modules of a trace.

#include "replay/native/manifest.h"

namespace lockstep::tools {

struct WrittenManifest {
  std::filesystem::path file;
  replay::Manifest added;              ///< Empty if it listed everything already.
  std::vector<std::string> unmatched;  ///< Kernels with a port, for which the trace has no PTX.
};

/// Lists the trace's identities in the manifest of each folder of the tree that replaces one of its kernels.
/// What a manifest holds already is kept. Throws an Error, and writes nothing, if there is no such folder.
std::vector<WrittenManifest> write_manifests(const trace::Reader& reader, const std::filesystem::path& root);

}  // namespace lockstep::tools
