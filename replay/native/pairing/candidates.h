#pragma once

// The files of a native folder that may be ports for an engine, before any is compiled.

#include "replay/native/pairing/port_file.h"

namespace lockstep::replay {

/// The kernels that a port may be for.
struct KnownKernels {
  const KernelNames& recorded;
  /// Those of other traces that the folder serves. It may take long, and is asked only where it matters.
  std::function<const KernelNames&()> elsewhere;
};

struct Candidates {
  /// By the recorded kernel that each is named after, and that it alone replaces.
  std::map<std::string, std::filesystem::path> named;
  /// Their contents say what these replace. Sources may lie in subfolders.
  std::set<std::filesystem::path> others;
  /// What lost to a file of the same name, or only serves another file.
  std::set<std::filesystem::path> passed_over;
};

Candidates find_candidates(const std::filesystem::path& folder, const std::string& engine,
                           const PortSettings& settings, const KnownKernels& known);

/// Whether the file has recorded kernels, and all of them are among `ported`. It is then taken for the source
/// of those ports, or their twin for another engine.
bool repeats_ports(const std::filesystem::path& file, const PortSettings& settings,
                   const KernelNames& recorded, const KernelNames& ported);

/// "blur" of blur.ptx, and of blur.ptx.txt.
std::string first_part(const std::filesystem::path& file);

}  // namespace lockstep::replay
