#pragma once

// Which kernel of which file ports each recorded kernel. They pair by the name that ports.toml gives, else by
// mangled name, else by demangled name with HIP's types taken for CUDA's.

#include "compare/sentence.h"
#include "replay/native/pairing/candidates.h"

namespace lockstep::replay {

struct Pairing {
  struct Port {
    size_t file = 0;   ///< In `files`. One with a problem stands for a port that cannot run.
    std::string name;  ///< In that file.
  };

  std::vector<Replacement> files;
  std::map<std::string, Port> ports;  ///< Of the wanted kernels.
  /// Every recorded kernel that has a port, wanted or not, with its file.
  std::map<std::string, std::filesystem::path> ported;
  /// Files that do not compile, and may hold ports besides those that `ports` gives them.
  std::vector<Replacement> broken;
  /// Why a port that the user may mean to test cannot run.
  std::vector<std::string> problems;
  std::vector<std::string> notes;
  /// The files whose fate all that tells.
  std::set<std::filesystem::path> judged;
  std::set<std::filesystem::path> unused;  ///< Those of them that do no harm.
};

/// `wanted` are among known.recorded: a file that is named after any other is not read. `target` is as for
/// read_port_files(). Throws an Error on two ports of one kernel.
Pairing pair_ports(const std::filesystem::path& folder, const Options& options, const PortSettings& settings,
                   const KnownKernels& known, const KernelNames& wanted,
                   const std::function<std::string()>& target);

}  // namespace lockstep::replay
