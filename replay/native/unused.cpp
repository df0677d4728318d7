#include "replay/native/unused.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/joined.h"
#include "base/os/library_names.h"
#include "engine/table.h"
#include "replay/native/pairing/names.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;
using library_names::linux_extension, library_names::windows_extension;

/// Headers, policies, Python's helper modules and hidden files are at home in a native folder.
bool accompanies_kernels(const fs::path& file) {
  constexpr std::array<std::string_view, 4> extensions{".h", ".hpp", ".cuh", ".toml"};
  const std::string name = file.filename().string();
  if (name == manifest_name || name == "__pycache__" || name.starts_with('.')) return true;
  if (belongs_to_engine(file)) return exists(fs::path(file).replace_extension(library_names::extension));
  // A mangled name starts with "_Z".
  if (name.starts_with('_') && !name.starts_with("_Z") && name.ends_with(".py")) return true;
  return std::ranges::count(extensions, file.extension().string()) != 0;
}

bool is_engine_of_other_system(const fs::path& file) {
  return belongs_to_engine(file) &&
         (file.extension() == linux_extension || file.extension() == windows_extension) &&
         file.extension() != library_names::extension;
}

bool has_kernel_extension(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  // A native engine may bring libraries of its own. No prefix tells a DLL from a misnamed engine.
  if (extension == linux_extension)
    return !file.filename().string().starts_with("lib") || belongs_to_engine(file);
  if (extension == windows_extension)
    return belongs_to_engine(file) ||
           std::ranges::none_of(list_folder(file.parent_path()), belongs_to_engine);
  return is_port_file(fs::path(file).replace_extension(extension));
}

/// The files that the policy or a port reads, with the folders that hold them.
std::set<fs::path> read_by_others(const fs::path& folder, const PortSettings& settings,
                                  const compare::Policy& policy) {
  std::set<fs::path> files{policy.file};
  for (const compare::Rule& rule : policy.rules) {
    for (const compare::PythonLimit& limit : rule.python_limits) files.insert(limit.file);
  }
  for (const fs::path& file : list_port_files(folder, settings)) {
    if (is_source(file)) files.merge(includes_of(file, settings));
  }
  std::set<fs::path> found;
  for (const fs::path& file : files) {
    std::error_code missing;
    for (fs::path part = fs::weakly_canonical(file, missing); part.has_relative_path();
         part = part.parent_path())
      found.insert(part);
  }
  return found;
}

class Inspector {
 public:
  Inspector(const Options& options, const PortSettings& settings, const KnownKernels& known,
            const Pairing& pairing, NativeFolder& natives)
      : options_(options), settings_(settings), known_(known), judged_(pairing.judged), natives_(natives) {
    for (const std::string& name : known.recorded) by_lower_case_.emplace(lower_case(name), name);
    for (const auto& [kernel, file] : pairing.ported) {
      ported_.insert(kernel);
      judged_.insert(file);
      in_use_.insert({file.stem().string(), first_part(file)});
    }
    for (const fs::path& file : pairing.judged) holders_.insert(file.parent_path());
  }

  void inspect(const fs::path& folder) {
    const std::set<fs::path> entries = list_folder(folder);
    const std::set<fs::path> needed = read_by_others(folder, settings_, options_.policy);
    const Manifest manifest = has_manifest(folder) ? read_manifest(folder / manifest_name) : Manifest();
    for (const fs::path& entry : entries) {
      std::error_code missing;
      if (judged_.contains(entry) || settings_.excludes(entry) ||
          needed.contains(fs::weakly_canonical(entry, missing)))
        continue;
      const bool is_folder = is_directory(entry, missing);
      if (!is_folder && !options_.native_kernels && holds_only_port(entry)) {
        refuse(entry);
        continue;
      }
      if (accompanies_kernels(entry)) continue;
      if (is_folder && !options_.native_kernels) inspect_subfolder(entry);
      if (!is_folder && looks_like_port(entry) && !is_excused(entry, manifest)) {
        refuse(entry);
      } else if (folder == natives_.path && !holds_sources(entry)) {
        natives_.unused.insert(entry);
      }
    }
  }

 private:
  /// C++ that no source includes, such as hipify's NAME.hip.cpp, with a recorded kernel that has no port.
  bool holds_only_port(const fs::path& file) const {
    constexpr std::array<std::string_view, 4> extensions{".cpp", ".cc", ".cxx", ".cuh"};
    if (std::ranges::count(extensions, file.extension().string()) == 0 || first_part(file).empty())
      return false;
    const KernelNames declared =
        engine::compiler::declared_kernels({file, std::string(as_text(read_file(file)))});
    return std::ranges::any_of(known_.recorded, [&](const std::string& kernel) {
      return !ported_.contains(kernel) && declared.contains(unqualified_name(kernel));
    });
  }

  bool looks_like_port(const fs::path& file) const {
    if (by_lower_case_.contains(lower_case(first_part(file)))) return true;
    if (!is_source(file)) return has_kernel_extension(file);
    return !engine::compiler::declared_kernels(read_source(file, settings_)).empty();
  }

  /// Twins and leftovers of a port that runs have its name, or its kernels.
  bool is_excused(const fs::path& file, const Manifest& manifest) const {
    const std::string name = file.stem().string();
    return options_.native_kernels || ported_.contains(name) || ported_.contains(first_part(file)) ||
           in_use_.contains(name) || in_use_.contains(first_part(file)) || manifest.contains(name) ||
           (!known_.recorded.contains(name) && known_.elsewhere().contains(name)) ||
           repeats_ports(file, settings_, known_.recorded, ported_);
  }

  bool holds_sources(const fs::path& folder) const {
    const auto next = holders_.lower_bound(folder);
    return next != holders_.end() && std::ranges::mismatch(folder, *next).in1 == folder.end();
  }

  /// One for another GPU may hold what it likes.
  void inspect_subfolder(const fs::path& folder) {
    if (is_choosable(folder)) return;
    for (const fs::path& file : list_folder(folder)) {
      const std::string name = file.stem().string();
      if (has_kernel_extension(file) && known_.recorded.contains(name) && !ported_.contains(name) &&
          !settings_.excludes(file))
        refuse(file);
    }
  }

  void refuse(const fs::path& file) {
    const auto kernel = by_lower_case_.find(lower_case(first_part(file)));
    const std::string name = kernel == by_lower_case_.end() ? "NAME" : kernel->second;
    std::string why =
        fmt::format("the {} engine takes {}{}", options_.engine, (natives_.path / name).string(),
                    joined(engine::traits(options_.engine).native_extensions, " or "));
    if (is_engine_of_other_system(file)) {
      why = fmt::format("on this system it must be built as {}{}", file.stem().string(),
                        library_names::extension);
    } else if (kernel == by_lower_case_.end() && has_kernel_extension(file) && !shows_kernels(file)) {
      why = fmt::format(
          "the trace has no kernel {}; rename the file, or list it in {} if it is for another trace",
          file.stem().string(), manifest_name);
    }
    natives_.problems.push_back(fmt::format("{} replaces nothing: {}", file.string(), why));
  }

  const Options& options_;
  const PortSettings& settings_;
  const KnownKernels& known_;
  std::set<fs::path> judged_;
  NativeFolder& natives_;
  std::map<std::string, std::string> by_lower_case_;  ///< The trace's kernels.
  KernelNames ported_;
  std::set<std::string> in_use_;  ///< The names of those ports' files.
  std::set<fs::path> holders_;    ///< The folders in which sources were found.
};

}  // namespace

void note_unused(const Options& options, const FolderChoice& choice, const PortSettings& settings,
                 const KnownKernels& known, const Pairing& pairing, NativeFolder& natives) {
  Inspector inspector(options, settings, known, pairing, natives);
  inspector.inspect(choice.path);
  for (const fs::path& folder : choice.passed_over) inspector.inspect(folder);
}

}  // namespace lockstep::replay
