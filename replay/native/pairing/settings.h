#pragma once

// ports.toml: how a folder's sources are compiled, and which kernels go by other names there.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace lockstep::replay {

constexpr const char* settings_name = "ports.toml";

struct PortSettings {
  std::filesystem::path file;  ///< Empty if there is none.
  std::vector<std::filesystem::path> include_folders;
  std::vector<std::string> flags;     ///< The defines among them.
  std::vector<std::string> excluded;  ///< Patterns of paths that count from the file's folder.
  /// The port's name for each recorded one, both as they were typed.
  std::map<std::string, std::string> kernels;

  /// Whether a pattern matches the path, or a folder that holds it.
  bool excludes(const std::filesystem::path& path) const;
};

/// Reads the file in `folder`, or else the nearest above it, up to `root`. If `root` is itself a port, reads
/// the one beside it. Throws an Error that names the file and the line.
PortSettings read_port_settings(const std::filesystem::path& root, const std::filesystem::path& folder);

}  // namespace lockstep::replay
