#pragma once

// The files of a native folder that the engine cannot take. A port with a wrong extension is one, and the
// recorded kernel would pass in its place.

#include "replay/native/folder.h"
#include "replay/native/pairing/pairing.h"
#include "replay/native/tree.h"

namespace lockstep::replay {

/// Adds a problem to `natives` for each such file that looks like a port, and lists the rest as unused.
void note_unused(const Options& options, const FolderChoice& choice, const PortSettings& settings,
                 const KnownKernels& known, const Pairing& pairing, NativeFolder& natives);

}  // namespace lockstep::replay
