#include "replay/native/folder.h"

#include <algorithm>

#include "base/joined.h"
#include "base/lfs_pointer.h"
#include "base/output/output_file.h"
#include "base/text_file.h"
#include "engine/table.h"
#include "module/binary/code_object.h"
#include "module/ptx/slices.h"
#include "replay/native/tree.h"
#include "replay/native/unused.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

/// By kernel name.
std::map<std::string, fs::path> files_for(const std::string& engine, const std::set<fs::path>& entries) {
  std::map<std::string, fs::path> files;
  for (const std::string_view extension : engine::traits(engine).native_extensions) {
    for (const fs::path& entry : entries) {
      if (entry.extension() == extension) files.emplace(entry.stem().string(), entry);
    }
  }
  return files;
}

/// Empty if the manifest allows the kernel to be replaced. The first word is that of d4r's own log.
std::string why_refused(const Manifest& manifest, const IdentifiedKernel& recorded) {
  if (recorded.identities.empty()) return "ptx_identity: its module has no PTX, and so no identity";
  if (const auto listed = manifest.find(recorded.kernel.name); listed != manifest.end()) {
    for (const Identity identity : recorded.identities) {
      if (listed->second.contains(identity)) return "";
    }
  }
  return fmt::format("ptx_identity: {} does not list it with its module's identity, {:016x}", manifest_name,
                     *recorded.identities.begin());
}

/// Each file of a folder may be a copy of the whole module, and must not cost as much as that.
Replacement read_port(const fs::path& file, const std::string& kernel) {
  Replacement port = read_replacement(file);
  if (file.extension() != ".ptx") return port;
  const std::string kept =
      module::ptx::only_reachable(std::string(as_text(port.image)), [&](std::string_view name) {
        if (name.starts_with("d4r_") || name == shared_bytes_variable) return true;
        if (!name.starts_with(kernel)) return false;
        const std::string_view phase = name.substr(kernel.size());
        return phase.empty() || phase == "_prep" || phase.starts_with("_post");
      });
  port.image = Bytes(kept.begin(), kept.end());
  return port;
}

/// A shim checks neither the target nor the parameters, and a wrong guess at either can hang the GPU.
void inspect_for_shim(Replacement& replacement, const trace::Kernel& kernel, const std::string& target) {
  replacement.handed_over = true;
  try {
    const std::vector<module::CodeObject> objects =
        target.empty() ? module::read_code_objects(replacement.image)
                       : std::vector{module::read_code_object(replacement.image, target)};
    for (const module::CodeObject& object : objects) {
      const module::CodeObject::Kernel* found = object.find_kernel(kernel.name);
      if (found == nullptr) fail("it has no kernel {}", kernel.name);
      std::vector<trace::Parameter> parameters;
      parameters.reserve(found->arguments.size());
      for (const auto& [offset, size] : found->arguments) parameters.push_back({offset, size});
      engine::require_layout(kernel.name, parameters, kernel.parameters);
      replacement.has_prep |= object.find_kernel(kernel.name + "_prep") != nullptr;
      if (const auto* declared = object.find_variable(shared_bytes_variable)) {
        if (declared->size != sizeof(uint32_t))
          fail("{} has {} bytes, and must be a 32-bit integer", declared->name, declared->size);
        replacement.shared_bytes = declared->initial.empty() ? 0 : load<uint32_t>(declared->initial.data());
      }
    }
  } catch (const Error& error) {
    replacement.problem = does_not_load(replacement.path, error.what());
  }
}

/// The shim gets only what applies, under a manifest in the one form that all its versions read.
void hand_over(NativeFolder& natives, const std::vector<IdentifiedKernel>& kernels, const Options& options) {
  std::optional<std::string> target;
  Manifest manifest;
  for (const auto& [kernel, identities, has_code] : kernels) {
    const auto entry = natives.replacements.find(kernel.id);
    if (entry == natives.replacements.end() || natives.files[entry->second].path.extension() != ".hsaco")
      continue;
    if (!target) target = find_shim_target(options.native_target);
    Replacement replacement = natives.files[entry->second];
    inspect_for_shim(replacement, kernel, *target);
    if (replacement.problem.empty()) {
      write_output(natives.for_shim / replacement.path.filename(), OutputKind::own(), replacement.image);
      manifest[kernel.name].insert(identities.begin(), identities.end());
    }
    entry->second = natives.files.size();
    natives.files.push_back(std::move(replacement));
  }
  write_output(natives.for_shim / manifest_name, OutputKind::own(), as_bytes(to_text(manifest)));
  for (const IdentifiedKernel& namesake : kernels) {
    if (!natives.fallbacks.contains(namesake.kernel.id) || !manifest.contains(namesake.kernel.name)) continue;
    natives.fallbacks[namesake.kernel.id] +=
        "; outside Lockstep, d4r's Linux build would replace it too, as it has the name of a listed kernel";
  }
}

}  // namespace

void apply_shared_bytes(std::optional<uint32_t> declared, trace::Launch& launch) {
  if (!declared) return;
  constexpr uint32_t max_dynamic_shared = 8;  // As CUfunction_attribute.
  launch.shared_bytes = *declared;
  std::erase_if(launch.attributes, [](const auto& attribute) { return attribute.id == max_dynamic_shared; });
  launch.attributes.push_back({max_dynamic_shared, static_cast<int32_t>(*declared)});
}

Replacement read_replacement(const fs::path& file) {
  if (is_lfs_pointer(File::open(file))) fail("{} is {}", file.string(), lfs_pointer_advice);
  if (file.extension() != ".ptx" && file.extension() != ".hip" && file.extension() != ".py")
    return {file, read_file(file)};
  const std::string text = read_text_file(file, limits::generated_file_bytes);
  return {file, Bytes(text.begin(), text.end())};
}

bool NativeFolder::may_prepare() const {
  return std::ranges::any_of(files, [](const Replacement& file) {
    const fs::path extension = file.path.extension();
    const std::string_view contents = as_text(file.image);
    // A compiler or a compressor may hide the name.
    const bool shows_names = extension == ".ptx" || contents.starts_with("\177ELF");
    return extension != ".py" && (!shows_names || contents.find("_prep") != std::string_view::npos);
  });
}

const Replacement* NativeFolder::find(const trace::Kernel& kernel) const {
  const auto found = replacements.find(kernel.id);
  return found == replacements.end() ? nullptr : &files[found->second];
}

bool NativeFolder::runs_on_host(const trace::Step& step) const {
  const auto* launch = std::get_if<trace::Launch>(&step.operation);
  const Replacement* replacement = launch != nullptr ? find({.id = launch->kernel}) : nullptr;
  return replacement != nullptr && replacement->path.extension() == ".py";
}

void NativeFolder::bar(const fs::path& file, const std::string& problem) {
  for (Replacement& replacement : files) {
    if (replacement.path == file) replacement = {.path = file, .problem = problem};
  }
}

std::string does_not_load(const fs::path& file, std::string_view why) {
  return fmt::format("{} does not load: {}", file.string(), why);
}

NativeFolder read_native_folder(const trace::Reader& reader, const Options& options, const Plan& plan,
                                std::optional<TemporaryFolder>& for_shim) {
  if (options.native.empty()) return {};
  const FolderChoice choice = choose_folder(options);
  NativeFolder natives{.path = choice.path};
  if (!choice.problem.empty()) natives.problems.push_back(choice.problem);
  if (choice.path.empty()) return natives;
  std::set<fs::path> entries = list_folder(natives.path);
  const bool has_manifest = entries.erase(natives.path / manifest_name) != 0;
  const Manifest manifest = has_manifest ? read_manifest(natives.path / manifest_name) : Manifest();
  const std::map<std::string, fs::path> files = files_for(options.engine, entries);
  const std::set<std::string> with_files = kernels_with_files(natives.path);

  std::set<std::string> names;
  for (const std::string& name : plan.kernels) {
    if (options.native_kernels && !options.native_kernels->contains(name)) continue;
    // A listed kernel with a file for another engine is not missing.
    if (files.contains(name) || (manifest.contains(name) && !with_files.contains(name))) names.insert(name);
  }
  if (files.empty() && plan.runs.engines().empty()) {
    natives.problems.push_back(
        fmt::format("{} holds no port for the {} engine, which takes NAME{}", natives.path.string(),
                    options.engine, joined(engine::traits(options.engine).native_extensions, ", NAME")));
  }
  note_unused(reader, options, plan, choice, files, natives);

  const std::vector<IdentifiedKernel> kernels = identify_kernels(reader, names);
  std::map<std::string, size_t> by_name;
  for (const IdentifiedKernel& recorded : kernels) {
    const std::string& name = recorded.kernel.name;
    std::string refusal = has_manifest && recorded.has_code ? why_refused(manifest, recorded) : "";
    if (!files.contains(name))
      refusal = fmt::format("object_missing: {} lists it, but it has no file", manifest_name);
    if (!refusal.empty()) {
      natives.fallbacks[recorded.kernel.id] = refusal;
      continue;
    }
    natives.by_name_alone |= !has_manifest || !recorded.has_code;
    if (by_name.emplace(name, natives.files.size()).second)
      natives.files.push_back(read_port(files.at(name), name));
    natives.replacements[recorded.kernel.id] = by_name[name];
    natives.recorded[recorded.kernel.id] = recorded;
  }
  if (engine::traits(options.engine).hands_over) {
    natives.for_shim = for_shim.emplace().path();
    hand_over(natives, kernels, options);
  }
  return natives;
}

}  // namespace lockstep::replay
