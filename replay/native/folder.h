#pragma once

#include <filesystem>
#include <map>

#include "base/file.h"
#include "replay/native/manifest.h"
#include "replay/native/pairing/replacement.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// What the user's folder means for each kernel of a trace. All of it is decided before anything runs.
struct NativeFolder {
  std::filesystem::path path;  ///< The subfolder that was chosen.
  bool by_name_alone = false;  ///< Whether any replacement applies without a manifest to confirm it.
  std::vector<Replacement> files;
  /// Each kernel's place in `files`. In order of first launch, since kernel ids ascend in that order.
  std::map<trace::KernelId, size_t> replacements;
  std::map<trace::KernelId, IdentifiedKernel> recorded;  ///< The kernels that are replaced.
  /// By recorded name, for the ports that have another.
  std::map<std::string, std::string> renamed;
  /// Why a kernel that the folder means to replace is not replaced.
  std::map<trace::KernelId, std::string> fallbacks;
  /// Why a port that the user may mean to test cannot have run.
  std::vector<std::string> problems;
  std::vector<Replacement> broken;  ///< Files that do not compile, and may hold any port.
  std::vector<std::string> notes;
  std::set<std::filesystem::path> unused;  ///< Entries that do no harm.
  bool has_sources = false;                ///< Whether any port that may run was compiled here.
  /// On a shim: copies of the code objects that apply, and their manifest.
  std::filesystem::path for_shim;

  /// Null if the kernel has no replacement.
  const Replacement* find(const trace::Kernel& kernel) const;
  /// What the kernel's replacement is called in its file.
  const std::string& name_in_file(const trace::Kernel& kernel) const;
  /// Whether the step is a launch whose replacement runs on the host.
  bool runs_on_host(const trace::Step& step) const;
  /// False if surely no replacement has a `_prep` phase, whose results later launches build on.
  bool may_prepare() const;
  /// Gives the file a `problem`, for every kernel that it replaces.
  void bar(const std::filesystem::path& file, const std::string& problem);
};

/// Reads options.native for the kernels that `plan` may launch; empty without that option. Throws an Error on
/// a folder that cannot be used, and Unavailable as find_target() does. `for_shim` gets the folder that
/// NativeFolder::for_shim names, if any. With a `device`, such as "gfx1201", no engine is asked for its own.
NativeFolder read_native_folder(const trace::Reader& reader, const Options& options, const Plan& plan,
                                std::optional<TemporaryFolder>& for_shim, const std::string& device = "");

}  // namespace lockstep::replay
