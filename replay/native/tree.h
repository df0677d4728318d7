#pragma once

// The layout of a native folder: which of its subfolders is used.

#include "replay/native/manifest.h"
#include "replay/native/pairing/settings.h"
#include "replay/options.h"

namespace lockstep::replay {

/// A folder's entries, sorted; for a port that is given in place of a folder, that file. Throws an Error if
/// it cannot be read.
std::set<std::filesystem::path> list_folder(const std::filesystem::path& folder);
/// The folder's files, and the sources at any depth under it, without hidden and excluded ones, native
/// engines and other GPUs' folders.
std::set<std::filesystem::path> list_port_files(const std::filesystem::path& folder,
                                                const PortSettings& settings);
/// The root, its target subfolders, and the same under accuracy/.
std::vector<std::filesystem::path> folders_of_tree(const std::filesystem::path& root);
/// Whether any engine takes files with its extension.
bool is_port_file(const std::filesystem::path& file);
/// The names of the folder's files for any engine, without their extensions.
std::set<std::string> kernels_with_files(const std::filesystem::path& folder);

/// The name of the subfolder for the engine's device, as in "gfx1201". It may ask the engine's library,
/// and throws Unavailable if it is not there. Empty if a shim's GPU cannot be found out.
std::string find_target(const Options& options);

/// That of the engine's first device, whatever folder the options name. Throws Unavailable if there is none.
std::string find_architecture(const Options& options);

/// The architecture of the GPU under a shim; `otherwise` if that cannot be found out.
std::string find_shim_target(const std::string& otherwise);

/// Whether the device or an option can choose this subfolder.
bool is_choosable(const std::filesystem::path& folder);

struct FolderChoice {
  std::filesystem::path path;  ///< The one folder whose files are used; empty if there is none.
  std::vector<std::filesystem::path> passed_over;  ///< The others that could serve this device.
  std::string problem;                             ///< Set if the user asked for another.
};

/// With a `device`, such as "gfx1201", the engine is not asked for its own.
FolderChoice choose_folder(const Options& options, const std::string& device = "");

/// A broken link counts, so that reading it fails.
bool has_manifest(const std::filesystem::path& folder);

/// NAME of a native engine's library, NAME.engine.so; empty for any other file.
std::string engine_name(const std::filesystem::path& file);
/// Whether it is such a library, or the device code beside one.
bool belongs_to_engine(const std::filesystem::path& file);
/// The device code beside the library that the engine takes; empty if there is none.
std::filesystem::path device_code_of(const std::filesystem::path& library, const std::string& engine);
bool tree_has_engine(const std::filesystem::path& root);
bool tree_has_python(const std::filesystem::path& root);

}  // namespace lockstep::replay
