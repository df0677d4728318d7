#include "replay/native/tree.h"

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/os/library_names.h"
#include "base/output/output_file.h"
#include "base/text_file.h"
#include "engine/inventory.h"
#include "engine/table.h"
#include "module/binary/code_object.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;
using module::without_features;

constexpr const char* accuracy_tree = "accuracy";

bool is_target_folder(const fs::path& path) {
  const std::string name = path.filename().string();
  return (name.starts_with("gfx") || name.starts_with("sm_")) && is_directory(path);
}

/// Of the first device, which is the one that an engine takes.
std::string ask_architecture(const std::string& engine, const std::string& library) {
  const engine::Inventory inventory = engine::take_inventory(engine, library, true);
  if (inventory.devices.empty()) throw Unavailable(inventory.problem);
  return inventory.devices.front().architecture;
}

/// The root, its target subfolders, and the same under accuracy/.
std::vector<fs::path> folders_of_tree(const fs::path& root) {
  std::vector<fs::path> folders;
  for (const fs::path& top : {root, root / accuracy_tree}) {
    if (top != root && !is_directory(top)) continue;
    folders.push_back(top);
    for (const fs::path& entry : list_folder(top)) {
      if (is_target_folder(entry)) folders.push_back(entry);
    }
  }
  return folders;
}

bool is_engine(const fs::path& file) {
  return !engine_name(file).empty();
}

bool tree_has(const fs::path& root, bool (*is_wanted)(const fs::path& file)) {
  return std::ranges::any_of(folders_of_tree(root), [&](const fs::path& folder) {
    return std::ranges::any_of(list_folder(folder), is_wanted);
  });
}

bool holds_ports(const fs::path& folder) {
  return !kernels_with_files(folder).empty() || std::ranges::any_of(list_folder(folder), is_engine);
}

void append_lines(const fs::path& file, const std::string& lines) {
  std::string text = exists(file) ? read_text_file(file) : "";
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  write_output(file, OutputKind::update(), as_bytes(text + lines));
}

}  // namespace

std::set<fs::path> list_folder(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) fail("cannot read the native folder {}: {}", folder.string(), describe_failure(folder, error));
  return {begin(listing), end(listing)};
}

std::string engine_name(const fs::path& file) {
  return file.extension() == library_names::extension && belongs_to_engine(file) ? file.stem().stem().string()
                                                                                 : "";
}

bool belongs_to_engine(const fs::path& file) {
  return file.stem().extension() == ".engine";
}

bool tree_has_engine(const fs::path& root) {
  return tree_has(root, is_engine);
}

bool tree_has_python(const fs::path& root) {
  return tree_has(root, [](const fs::path& file) { return file.extension() == ".py"; });
}

std::set<std::string> kernels_with_files(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::path& file : list_folder(folder)) {
    const auto takes_it = [&](const engine::Traits& row) {
      return std::ranges::count(row.native_extensions, file.extension().string()) != 0;
    };
    if (std::ranges::any_of(engine::table(), takes_it) && !belongs_to_engine(file))
      names.insert(file.stem().string());
  }
  return names;
}

std::string find_target(const Options& options) {
  if (!options.native_target.empty()) return without_features(options.native_target);
  if (!engine::traits(options.engine).hands_over)
    return without_features(ask_architecture(options.engine, options.library));
  return find_shim_target("");
}

// A shim poses as an NVIDIA card, but runs on HIP's first device.
std::string find_shim_target(const std::string& otherwise) {
  if (const char* chosen = std::getenv("D4R_GPU_ARCH"); chosen != nullptr && *chosen != '\0')
    return without_features(chosen);
  try {
    return without_features(ask_architecture("hip", ""));
  } catch (const Unavailable&) {
    return without_features(otherwise);
  }
}

bool is_choosable(const fs::path& folder) {
  return is_target_folder(folder) || folder.filename() == accuracy_tree;
}

FolderChoice choose_folder(const Options& options) {
  const fs::path top = options.native_accuracy ? options.native / accuracy_tree : options.native;
  if (top != options.native && !list_folder(options.native).contains(top))
    return {.problem = fmt::format("--native-accuracy asks for {}, which is not there", top.string())};
  const bool is_flat = std::ranges::none_of(list_folder(top), is_target_folder);
  // Beside a flat folder, --native-target only names a shim's GPU.
  const bool names_folder =
      !options.native_target.empty() && !(is_flat && engine::traits(options.engine).hands_over);
  if (is_flat && !names_folder && !options.native_fp8) return {top};
  const std::string target = find_target(options);
  if (target.empty() && !is_flat) {
    fail("{} has a folder for each GPU, and the shim's is unknown; name it with --native-target",
         top.string());
  }
  std::vector<fs::path> candidates{top};
  if (!target.empty()) candidates.insert(candidates.begin(), top / target);
  if (options.native_fp8) candidates.insert(candidates.begin(), top / (target + "-fp8"));
  const fs::path asked = candidates.front();
  std::erase_if(candidates, [](const fs::path& folder) { return !is_directory(folder); });

  auto chosen =
      std::ranges::find_if(candidates, [](const fs::path& folder) { return exists(folder / manifest_name); });
  if (chosen == candidates.end()) chosen = std::ranges::find_if(candidates, holds_ports);
  FolderChoice choice{chosen == candidates.end() ? top : *chosen};
  const auto preferred = std::ranges::find_if(candidates, holds_ports);
  if (preferred < chosen) {
    choice.problem = fmt::format("{} was passed over, since it has no {} and {} has one", preferred->string(),
                                 manifest_name, choice.path.string());
  } else if (choice.path != asked && (names_folder || options.native_fp8)) {
    choice.problem =
        fmt::format("{} asks for {}, which {}", options.native_fp8 ? "--native-fp8" : "--native-target",
                    asked.string(), is_directory(asked) ? "holds no kernel" : "is not there");
  }
  std::erase(candidates, choice.path);
  choice.passed_over = std::move(candidates);
  return choice;
}

std::vector<WrittenManifest> write_manifests(const trace::Reader& reader, const fs::path& root) {
  std::map<fs::path, std::set<std::string>> files;
  std::set<std::string> names;
  for (const fs::path& folder : folders_of_tree(root)) {
    files[folder] = kernels_with_files(folder);
    names.insert(files[folder].begin(), files[folder].end());
  }
  Manifest recorded;
  for (IdentifiedKernel& found : identify_kernels(reader, names)) {
    if (!found.identities.empty()) recorded[found.kernel.name].merge(found.identities);
  }
  if (recorded.empty()) {
    fail("no file in {} is named after a kernel with PTX in {}; `lockstep info` lists its kernels",
         root.string(), reader.file().path().string());
  }

  std::vector<WrittenManifest> written;
  for (const auto& [folder, kernels] : files) {
    WrittenManifest manifest{folder / manifest_name};
    Manifest listed = exists(manifest.file) ? read_manifest(manifest.file) : Manifest();
    for (const std::string& name : kernels) {
      if (!recorded.contains(name)) {
        manifest.unmatched.push_back(name);
        continue;
      }
      for (const Identity identity : recorded.at(name)) {
        if (!listed[name].contains(identity)) manifest.added[name].insert(identity);
      }
    }
    if (manifest.unmatched.size() != kernels.size()) written.push_back(std::move(manifest));
  }
  for (const WrittenManifest& manifest : written) {
    if (!manifest.added.empty()) append_lines(manifest.file, to_text(manifest.added));
  }
  return written;
}

}  // namespace lockstep::replay
