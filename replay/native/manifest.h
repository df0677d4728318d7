#pragma once

// d4r-kernels.txt: the modules, by identity, whose kernels a native folder may replace.

#include <filesystem>
#include <map>
#include <set>

#include "trace/reader.h"

namespace lockstep::replay {

constexpr const char* manifest_name = "d4r-kernels.txt";

/// The FNV-1a 64 hash of a module's PTX, without trailing NULs.
using Identity = uint64_t;
using Manifest = std::map<std::string, std::set<Identity>>;

Identity identity_of(std::string_view ptx);

/// Throws an Error that names the file and the line.
Manifest read_manifest(const std::filesystem::path& file);
std::string to_text(const Manifest& manifest);

struct IdentifiedKernel {
  trace::Kernel kernel;
  /// One for each PTX text in its module: which of them a shim compiles is up to the shim.
  std::set<Identity> identities;
  bool has_code = true;  ///< False if it was imported without code, and so has only its name.
};

/// The trace's kernels that have one of these names, in order of first launch.
std::vector<IdentifiedKernel> identify_kernels(const trace::Reader& reader,
                                               const std::set<std::string>& names);

}  // namespace lockstep::replay
