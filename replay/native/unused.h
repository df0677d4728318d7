#pragma once

// The files of a native folder that replace nothing. A port under a wrong name is one, and the recorded
// kernel would pass in its place.

#include "replay/native/folder.h"
#include "replay/native/tree.h"

namespace lockstep::replay {

/// Adds a problem to `natives` for each such file that looks like a port, and lists the rest as unused.
/// `files` are those of the chosen folder that the engine can run, by kernel name.
void note_unused(const trace::Reader& reader, const Options& options, const Plan& plan,
                 const FolderChoice& choice, const std::map<std::string, std::filesystem::path>& files,
                 NativeFolder& natives);

}  // namespace lockstep::replay
