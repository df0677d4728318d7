#include "replay/native/unused.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/file.h"
#include "base/joined.h"
#include "base/os/library_names.h"
#include "engine/compiler/compiler.h"
#include "engine/table.h"
#include "trace/outline.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

/// "blur" of blur.ptx, and of blur.ptx.txt.
std::string first_part(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.substr(0, name.find('.'));
}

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

bool has_kernel_extension(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  // A native engine may bring libraries of its own.
  if (extension == library_names::extension) return !file.filename().string().starts_with("lib");
  return std::ranges::any_of(engine::table(), [&](const engine::Traits& row) {
    return std::ranges::count(row.native_extensions, extension) != 0;
  });
}

/// The files that the policy or a port reads, with the folders that hold them.
std::set<fs::path> read_by_others(const std::set<fs::path>& entries, const compare::Policy& policy) {
  std::set<fs::path> files{policy.file};
  for (const compare::Rule& rule : policy.rules) {
    for (const compare::PythonLimit& limit : rule.python_limits) files.insert(limit.file);
  }
  for (const fs::path& entry : entries) {
    if (entry.extension() == ".hip" && is_regular_file(entry))
      files.merge(engine::compiler::find_includes({entry, std::string(as_text(read_file(entry)))}));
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
  Inspector(const trace::Reader& reader, const Options& options, const Plan& plan,
            const std::map<std::string, fs::path>& files, NativeFolder& natives)
      : reader_(reader), options_(options), kernels_(plan.all_kernels), files_(files), natives_(natives) {
    for (const std::string& name : kernels_) by_lower_case_.emplace(lower_case(name), name);
  }

  void inspect(const fs::path& folder) {
    const std::set<fs::path> entries = list_folder(folder);
    const std::set<fs::path> needed = read_by_others(entries, options_.policy);
    const Manifest manifest =
        entries.contains(folder / manifest_name) ? read_manifest(folder / manifest_name) : Manifest();
    for (const fs::path& entry : entries) {
      const std::string name = entry.stem().string();
      const bool is_used = replaces(name) && files_.at(name) == entry;
      std::error_code missing;
      if (is_used || accompanies_kernels(entry) || needed.contains(fs::weakly_canonical(entry, missing)))
        continue;
      const bool looks_like_port =
          !is_directory(entry, missing) &&
          (has_kernel_extension(entry) || by_lower_case_.contains(lower_case(first_part(entry))));
      // Twins and leftovers of a port that runs have its name.
      const bool is_excused = options_.native_kernels || replaces(name) || replaces(first_part(entry)) ||
                              manifest.contains(name) || is_cut_off(name);
      if (is_directory(entry, missing) && !options_.native_kernels) inspect_subfolder(entry);
      if (looks_like_port && !is_excused) {
        natives_.problems.push_back(
            fmt::format("{} replaces nothing: {}", entry.string(), why_unused(entry)));
      } else if (folder == natives_.path) {
        natives_.unused.push_back(entry);
      }
    }
  }

 private:
  bool replaces(const std::string& name) const { return files_.contains(name) && kernels_.contains(name); }

  /// One for another GPU may hold what it likes.
  void inspect_subfolder(const fs::path& folder) {
    if (is_choosable(folder)) return;
    for (const fs::path& file : list_folder(folder)) {
      const std::string name = file.stem().string();
      if (has_kernel_extension(file) && kernels_.contains(name) && !replaces(name))
        natives_.problems.push_back(fmt::format("{} replaces nothing: {}", file.string(), why_unused(file)));
    }
  }

  /// Whether only the source of an extract has the kernel.
  bool is_cut_off(const std::string& name) {
    if (reader_.header().outline.empty() || kernels_.contains(name)) return false;
    if (!outlined_) {
      outlined_.emplace();
      for_each_outlined_event(reader_, [&](const trace::Event& event) {
        if (const auto* kernel = std::get_if<trace::Kernel>(&event)) outlined_->insert(kernel->name);
        return true;
      });
    }
    return outlined_->contains(name);
  }

  std::string why_unused(const fs::path& file) const {
    const auto kernel = by_lower_case_.find(lower_case(first_part(file)));
    if (kernel == by_lower_case_.end()) {
      return fmt::format(
          "the trace has no kernel {}; rename the file, or list it in {} if it is for another trace",
          file.stem().string(), manifest_name);
    }
    return fmt::format("the {} engine takes {}{}", options_.engine, (natives_.path / kernel->second).string(),
                       joined(engine::traits(options_.engine).native_extensions, " or "));
  }

  const trace::Reader& reader_;
  const Options& options_;
  const std::set<std::string>& kernels_;
  const std::map<std::string, fs::path>& files_;
  NativeFolder& natives_;
  std::map<std::string, std::string> by_lower_case_;  ///< The trace's kernels.
  std::optional<std::set<std::string>> outlined_;
};

}  // namespace

void note_unused(const trace::Reader& reader, const Options& options, const Plan& plan,
                 const FolderChoice& choice, const std::map<std::string, fs::path>& files,
                 NativeFolder& natives) {
  Inspector inspector(reader, options, plan, files, natives);
  inspector.inspect(choice.path);
  for (const fs::path& folder : choice.passed_over) inspector.inspect(folder);
}

}  // namespace lockstep::replay
