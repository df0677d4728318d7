#pragma once

#include <filesystem>
#include <map>

#include "base/file.h"
#include "replay/native/manifest.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// A port's 32-bit variable of this name replaces the recorded size of dynamic shared memory.
constexpr const char* shared_bytes_variable = "lockstep_shared_bytes";

/// Gives the launch the `declared` size of dynamic shared memory, if any, and the attribute that allows it.
void apply_shared_bytes(std::optional<uint32_t> declared, trace::Launch& launch);

/// A file of the native folder that replaces a recorded kernel.
struct Replacement {
  std::filesystem::path path;
  Bytes image;
  /// The shim loads and launches it, in place of the recorded kernel, without the engine's help.
  bool handed_over = false;
  bool has_prep = false;                 ///< Known only if it is handed over.
  std::optional<uint32_t> shared_bytes;  ///< Its shared_bytes_variable, if it is handed over.
  std::string problem;                   ///< Why it must not run, if that is known without loading it.
};

Replacement read_replacement(const std::filesystem::path& file);

/// What the user's folder means for each kernel of a trace. All of it is decided before anything runs.
struct NativeFolder {
  std::filesystem::path path;  ///< The subfolder that was chosen.
  bool by_name_alone = false;  ///< Whether any replacement applies without a manifest to confirm it.
  std::vector<Replacement> files;
  /// Each kernel's place in `files`. In order of first launch, since kernel ids ascend in that order.
  std::map<trace::KernelId, size_t> replacements;
  std::map<trace::KernelId, IdentifiedKernel> recorded;  ///< The kernels that are replaced.
  /// Why a kernel that the folder means to replace is not replaced.
  std::map<trace::KernelId, std::string> fallbacks;
  /// Why a port that the user may mean to test cannot have run.
  std::vector<std::string> problems;
  std::vector<std::filesystem::path> unused;  ///< Entries that do no harm.
  /// On a shim: copies of the code objects that apply, and their manifest.
  std::filesystem::path for_shim;

  /// Null if the kernel has no replacement.
  const Replacement* find(const trace::Kernel& kernel) const;
  /// Whether the step is a launch whose replacement runs on the host.
  bool runs_on_host(const trace::Step& step) const;
  /// False if surely no replacement has a `_prep` phase, whose results later launches build on.
  bool may_prepare() const;
  /// Gives the file a `problem`, for every kernel that it replaces.
  void bar(const std::filesystem::path& file, const std::string& problem);
};

/// The `problem` of a file that fails to load, which leaves its launches unchecked.
std::string does_not_load(const std::filesystem::path& file, std::string_view why);

/// Reads options.native for the kernels that `plan` may launch; empty without that option. Throws an Error on
/// a folder that cannot be used, and Unavailable as find_target() does. `for_shim` gets the folder that
/// NativeFolder::for_shim names, if any.
NativeFolder read_native_folder(const trace::Reader& reader, const Options& options, const Plan& plan,
                                std::optional<TemporaryFolder>& for_shim);

}  // namespace lockstep::replay
