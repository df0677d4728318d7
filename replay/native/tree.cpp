#include "replay/native/tree.h"

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/os/library_names.h"
#include "engine/inventory.h"
#include "engine/table.h"
#include "module/binary/code_object.h"
#include "replay/native/pairing/port_file.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;
using module::without_features;

constexpr const char* accuracy_tree = "accuracy";

bool is_target_folder(const fs::path& path) {
  const std::string name = path.filename().string();
  const bool has_number = name.find_first_of("0123456789") == 3;
  return (name.starts_with("gfx") || name.starts_with("sm_")) && has_number && is_directory(path);
}

/// Of the first device, which is the one that an engine takes.
std::string ask_architecture(const std::string& engine, const std::string& library) {
  const engine::Inventory inventory = engine::take_inventory(engine, library, true);
  if (inventory.devices.empty()) throw Unavailable(inventory.problem);
  return inventory.devices.front().architecture;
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

/// `above` keeps it out of a link to a folder that it is in.
void add_port_files(const fs::path& folder, const PortSettings& settings, std::set<fs::path> above,
                    std::set<fs::path>& files) {
  std::error_code error;
  const bool is_top = above.empty();
  if (!above.insert(fs::canonical(folder, error)).second) return;
  for (const fs::path& entry : list_folder(folder)) {
    const bool is_hidden = entry.filename().string().starts_with('.');
    if (is_hidden || belongs_to_engine(entry) || settings.excludes(entry)) continue;
    if (!is_directory(entry, error)) {
      if (is_top || is_source(entry)) files.insert(entry);
    } else if (!is_choosable(entry)) {
      add_port_files(entry, settings, above, files);
    }
  }
}

/// Whether defining the macro gives a variant of the folder's ports, so that it needs no subfolder for that.
bool varies_with(const fs::path& root, const fs::path& folder, std::string_view macro) {
  const PortSettings settings = read_port_settings(root, folder);
  std::set<fs::path> texts;
  for (const fs::path& file : list_port_files(folder, settings)) {
    if (!is_source(file) && shows_kernels(file)) return false;
    if (!is_source(file)) continue;
    texts.insert(file);
    texts.merge(includes_of(file, settings));
  }
  return std::ranges::any_of(texts, [&](const fs::path& file) {
    return as_text(read_file(file)).find(macro) != std::string_view::npos;
  });
}

}  // namespace

std::set<fs::path> list_folder(const fs::path& folder) {
  std::error_code error;
  if (is_regular_file(folder, error) && is_port_file(folder)) return {folder};
  const fs::directory_iterator listing(folder, error);
  if (error) fail("cannot read the native folder {}: {}", folder.string(), describe_failure(folder, error));
  return {begin(listing), end(listing)};
}

std::set<fs::path> list_port_files(const fs::path& folder, const PortSettings& settings) {
  std::set<fs::path> files;
  add_port_files(folder, settings, {}, files);
  return files;
}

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

bool is_port_file(const fs::path& file) {
  return std::ranges::any_of(engine::table(), [&](const engine::Traits& row) {
    return std::ranges::count(row.native_extensions, file.extension().string()) != 0;
  });
}

std::string engine_name(const fs::path& file) {
  return file.extension() == library_names::extension && belongs_to_engine(file) ? file.stem().stem().string()
                                                                                 : "";
}

bool has_manifest(const fs::path& folder) {
  std::error_code missing;
  return exists(symlink_status(folder / manifest_name, missing));
}

bool belongs_to_engine(const fs::path& file) {
  return file.stem().extension() == ".engine";
}

fs::path device_code_of(const fs::path& library, const std::string& engine) {
  const engine::Traits& traits = engine::traits(engine);
  for (const std::string_view extension : traits.native_extensions) {
    fs::path file = fs::path(library).replace_extension(extension);
    // A shim takes code objects only in place of recorded kernels.
    if (extension != ".py" && !(traits.hands_over && extension == ".hsaco") && exists(file)) return file;
  }
  return {};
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
    if (is_port_file(file) && !belongs_to_engine(file)) names.insert(file.stem().string());
  }
  return names;
}

std::string find_target(const Options& options) {
  if (!options.native_target.empty()) return without_features(options.native_target);
  return engine::traits(options.engine).hands_over ? find_shim_target("") : find_architecture(options);
}

std::string find_architecture(const Options& options) {
  return without_features(ask_architecture(options.engine, options.library));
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

FolderChoice choose_folder(const Options& options, const std::string& device) {
  fs::path top = options.native;
  if (options.native_accuracy && list_folder(top).contains(top / accuracy_tree)) {
    top /= accuracy_tree;
  } else if (options.native_accuracy && !varies_with(top, top, accuracy_macro)) {
    return {.problem = fmt::format("--native-accuracy asks for {}, which is not there",
                                   (top / accuracy_tree).string())};
  }
  const bool is_flat = std::ranges::none_of(list_folder(top), is_target_folder);
  // Beside a flat folder, --native-target only names a shim's GPU.
  const bool names_folder =
      !options.native_target.empty() && !(is_flat && engine::traits(options.engine).hands_over);
  if (is_flat && !names_folder && (!options.native_fp8 || varies_with(options.native, top, fp8_macro)))
    return {top};
  const std::string target = device.empty() ? find_target(options) : device;
  if (target.empty() && !is_flat) {
    fail("{} has a folder for each GPU, and the shim's is unknown; name it with --native-target",
         top.string());
  }
  std::vector<fs::path> candidates{top};
  if (!target.empty()) candidates.insert(candidates.begin(), top / target);
  if (options.native_fp8) candidates.insert(candidates.begin(), top / (target + "-fp8"));
  const fs::path asked = candidates.front();
  std::erase_if(candidates, [](const fs::path& folder) { return !is_directory(folder); });

  auto chosen = std::ranges::find_if(candidates, has_manifest);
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

}  // namespace lockstep::replay
