#pragma once

// The layout of a native folder: which of its subfolders is used.

#include "replay/native/manifest.h"
#include "replay/options.h"

namespace lockstep::replay {

/// A folder's entries, sorted. Throws an Error if it cannot be read.
std::set<std::filesystem::path> list_folder(const std::filesystem::path& folder);
/// The kernels for which the folder holds a file for any engine.
std::set<std::string> kernels_with_files(const std::filesystem::path& folder);

/// The name of the subfolder for the engine's device, as in "gfx1201". It may ask the engine's library,
/// and throws Unavailable if it is not there. Empty if a shim's GPU cannot be found out.
std::string find_target(const Options& options);

/// The architecture of the GPU under a shim; `otherwise` if that cannot be found out.
std::string find_shim_target(const std::string& otherwise);

/// Whether the device or an option can choose this subfolder.
bool is_choosable(const std::filesystem::path& folder);

struct FolderChoice {
  std::filesystem::path path;  ///< The one folder whose files are used; empty if there is none.
  std::vector<std::filesystem::path> passed_over;  ///< The others that could serve this device.
  std::string problem;                             ///< Set if the user asked for another.
};

FolderChoice choose_folder(const Options& options);

struct WrittenManifest {
  std::filesystem::path file;
  Manifest added;                      ///< Empty if it listed everything already.
  std::vector<std::string> unmatched;  ///< Kernels with a file, for which the trace has no PTX.
};

/// Lists the trace's identities in the manifest of each folder of the tree that replaces one of its kernels.
/// What a manifest holds already is kept. Throws an Error, and writes nothing, if there is no such folder.
std::vector<WrittenManifest> write_manifests(const trace::Reader& reader, const std::filesystem::path& root);

/// NAME of a native engine's library, NAME.engine.so; empty for any other file.
std::string engine_name(const std::filesystem::path& file);
/// Whether it is such a library, or the device code beside one.
bool belongs_to_engine(const std::filesystem::path& file);
bool tree_has_engine(const std::filesystem::path& root);
bool tree_has_python(const std::filesystem::path& root);

}  // namespace lockstep::replay
