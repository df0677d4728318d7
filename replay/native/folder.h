#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "base/file.h"
#include "replay/native/manifest.h"
#include "replay/plan.h"

namespace lockstep::replay {

/// A port's 32-bit variable of this name replaces the recorded size of dynamic shared memory.
constexpr const char* shared_bytes_variable = "lockstep_shared_bytes";

/// Gives the launch that size, if one is declared, and the attribute that allows it.
void apply_shared_bytes(std::optional<uint32_t> declared, trace::Launch& launch);

struct Replacement {
  std::filesystem::path path;
  Bytes image;
  /// The shim loads and launches it, in place of the recorded kernel, without the engine's help.
  bool handed_over = false;
  bool has_prep = false;                 ///< Known only of one that is handed over.
  std::optional<uint32_t> shared_bytes;  ///< Likewise: the dynamic shared memory that it declares.
  std::string problem;                   ///< Why it must not run, if that is known without loading it.
};

Replacement read_replacement(const std::filesystem::path& file);

/// What the user's folder means for each kernel of a trace. All of it is settled before anything runs.
struct NativeFolder {
  std::filesystem::path path;  ///< The subfolder that was chosen.
  bool by_name_alone = false;  ///< Whether any replacement applies with no identity to vouch for it.
  /// Ids ascend with the first launch.
  std::map<trace::KernelId, std::shared_ptr<const Replacement>> replacements;
  std::map<trace::KernelId, IdentifiedKernel> recorded;  ///< What those replace.
  /// Why a kernel that the folder means to replace is not replaced.
  std::map<trace::KernelId, std::string> fallbacks;
  std::vector<std::filesystem::path> unused;
  /// On a shim: copies of the code objects that apply, and their manifest.
  std::shared_ptr<TemporaryFolder> for_shim;

  /// Null if the kernel has none.
  const Replacement* find(const trace::Kernel& kernel) const;
  /// False if surely no replacement has a `_prep` phase, whose results later launches build on.
  bool may_prepare() const;
  /// Gives the file a `problem`, for every kernel that it replaces.
  void bar(const std::filesystem::path& file, const std::string& problem);
};

/// The reason for which the launches of such a file are unchecked.
std::string does_not_load(const std::filesystem::path& file, std::string_view why);

/// Reads options.native for the kernels that `plan` may launch; empty without that option. Throws an Error on
/// a folder that cannot be used, and Unavailable as find_target() does.
NativeFolder read_native_folder(const trace::Reader& reader, const Options& options, const Plan& plan);

}  // namespace lockstep::replay
