#pragma once

// A file of ports, ready to load, with the kernels that it defines.

#include <functional>

#include "replay/native/pairing/sources.h"

namespace lockstep::replay {

struct PortFile {
  Replacement code;
  /// Mangled. Empty also if only loading would tell, or if the file is damaged.
  KernelNames kernels;
  std::map<std::string, std::string> amd_only;  ///< As in engine::compiler::Compiled.
};

/// Whether the kernels of such a file can be known without an engine.
bool shows_kernels(const std::filesystem::path& file);

/// The kernels of PTX, a cubin or a code object; none for anything else.
KernelNames kernels_in(const Replacement& code);

/// Reads each file, or compiles it with the templates that its recorded kernels need. `target` is asked only
/// if there is a source.
std::map<std::filesystem::path, PortFile> read_port_files(
    const std::map<std::filesystem::path, KernelNames>& files, const Options& options,
    const PortSettings& settings, const std::function<std::string()>& target);

/// Cuts PTX down to these kernels, their phases and d4r's variables. Each file of a folder may be a copy of
/// the whole module, and must not cost as much as that.
void keep_only(const KernelNames& kernels, Replacement& code);

}  // namespace lockstep::replay
