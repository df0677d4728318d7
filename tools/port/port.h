#pragma once

#include <filesystem>

#include "base/kernels/kernel_filter.h"
#include "trace/reader.h"

namespace lockstep::tools {

struct StartedFile {
  enum class Fate : uint8_t { created, extended, kept };

  std::filesystem::path path;
  Fate fate = Fate::created;
  std::string kernel;  ///< Of a source: its kernel's short name.
};

struct StartedPort {
  std::vector<StartedFile> files;
  std::filesystem::path suite;
  std::vector<std::string> notes;
  std::vector<std::string> problems;  ///< Each is of a kernel that has no port, or whose port cannot run.
};

/// Writes an empty HIP kernel for each kernel that passes the filter and has no source in the folder yet,
/// with the settings, the manifest, a policy and a suite. It changes no line that is there, and only adds to
/// those four. Throws an Error before it writes anything if the trace is damaged or no kernel passes.
StartedPort start_port(const trace::Reader& reader, const KernelFilter& filter,
                       const std::filesystem::path& folder);

}  // namespace lockstep::tools
