#include "replay/native/folder.h"

#include <algorithm>

#include "base/joined.h"
#include "base/os/library_names.h"
#include "base/output/output_file.h"
#include "engine/common/code_object_fit.h"
#include "engine/table.h"
#include "replay/native/pairing/pairing.h"
#include "replay/native/phases.h"
#include "replay/native/tree.h"
#include "replay/native/unused.h"
#include "trace/module_ptx.h"
#include "trace/outline.h"
#include "trace/seek.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

/// The kernels that the manifest lists, and those of the trace that this one is an extract of.
KernelNames kernels_elsewhere(const trace::Reader& reader, const Manifest& manifest) {
  KernelNames names;
  for (const auto& [name, identities] : manifest) names.insert(name);
  if (reader.header().outline.empty()) return names;
  for_each_outlined_event(reader, [&](const trace::Event& event) {
    if (const auto* kernel = std::get_if<trace::Kernel>(&event)) names.insert(kernel->name);
    return true;
  });
  return names;
}

/// CUDA's headers compute bf16 in another way from sm_90 on. So NVRTC compiles as the program was compiled,
/// as far as the device allows, and never for less than the device API needs.
std::string target_of_sources(const trace::Reader& reader, const Options& options) {
  const engine::Traits& traits = engine::traits(options.engine);
  if (traits.runs_on_amd) return find_architecture(options);
  uint32_t architecture = 89;
  const trace::Census census = take_census(reader);
  std::set<uint32_t> tried;
  for (const auto& [kernel, launches, load] : census.kernels) {
    if (load == 0 || !tried.insert(load).second) continue;
    trace::State().validate(census.modules[load - 1]);
    const auto ptx = trace::ptx_of(reader.read_blob(census.modules[load - 1].image), reader.device());
    if (!ptx || !ptx->is_source) continue;
    architecture = std::max(architecture, ptx->architecture);
    break;
  }
  if (!traits.interprets)
    architecture = std::min(architecture, trace::architecture_number(find_architecture(options)));
  return fmt::format("sm_{}", architecture);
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

/// A shim checks neither the target nor the parameters, and a wrong guess at either can hang the GPU.
Replacement inspect_for_shim(const Replacement& file, const std::string& name, const trace::Kernel& kernel,
                             const std::string& target) {
  Replacement checked{.path = file.path, .handed_over = true, .problem = file.problem};
  if (!checked.problem.empty()) return checked;
  try {
    if (name != kernel.name)
      fail("a shim takes a port only by its recorded name, {}, and not as {}", kernel.name, name);
    const std::vector<module::CodeObject> objects =
        target.empty() ? module::read_code_objects(file.image)
                       : std::vector{module::read_code_object(file.image, target)};
    for (const module::CodeObject& object : objects) {
      const module::CodeObject::Kernel* found = object.find_kernel(name);
      if (found == nullptr) fail("it has no kernel {}", name);
      engine::require_layout(name, engine::parameters_of(*found), kernel.parameters);
      checked.has_prep |= object.find_kernel(name + "_prep") != nullptr;
      checked.shared_bytes = initial_setting(object, shared_bytes_variable);
    }
  } catch (const Error& error) {
    checked.problem = does_not_load(file.path, error.what());
  }
  return checked;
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
    const Replacement& file = natives.files[entry->second];
    Replacement replacement = inspect_for_shim(file, natives.name_in_file(kernel), kernel, *target);
    if (replacement.problem.empty()) {
      write_output(natives.for_shim / (kernel.name + ".hsaco"), OutputKind::own(), file.image);
      manifest[kernel.name].insert(identities.begin(), identities.end());
    }
    entry->second = natives.files.size();
    natives.files.push_back(std::move(replacement));
  }
  // The shim has its copies, and workers need none.
  for (Replacement& file : natives.files) {
    if (file.path.extension() != ".hsaco") continue;
    file.handed_over = true;
    file.image.clear();
  }
  write_output(natives.for_shim / manifest_name, OutputKind::own(), as_bytes(to_text(manifest)));
  for (const IdentifiedKernel& namesake : kernels) {
    if (!natives.fallbacks.contains(namesake.kernel.id) || !manifest.contains(namesake.kernel.name)) continue;
    natives.fallbacks[namesake.kernel.id] +=
        "; outside Lockstep, d4r's Linux build would replace it too, as it has the name of a listed kernel";
  }
}

/// Gives each of the `kernels` its port, or the reason why the manifest keeps it from that.
void assign_ports(const std::vector<IdentifiedKernel>& kernels, const std::optional<Manifest>& manifest,
                  Pairing& pairing, NativeFolder& natives) {
  std::map<size_t, size_t> places;
  for (const IdentifiedKernel& recorded : kernels) {
    const auto port = pairing.ports.find(recorded.kernel.name);
    std::string refusal = manifest && recorded.has_code ? why_refused(*manifest, recorded) : "";
    if (port == pairing.ports.end())
      refusal = fmt::format("object_missing: {} lists it, but it has no file", manifest_name);
    if (!refusal.empty()) {
      natives.fallbacks[recorded.kernel.id] = refusal;
      continue;
    }
    const auto& [file, name] = port->second;
    natives.by_name_alone |= !manifest || !recorded.has_code;
    if (places.emplace(file, natives.files.size()).second)
      natives.files.push_back(std::move(pairing.files[file]));
    natives.has_sources |= is_source(natives.files[places[file]].path);
    natives.replacements[recorded.kernel.id] = places[file];
    natives.recorded[recorded.kernel.id] = recorded;
    if (name != recorded.kernel.name) natives.renamed[recorded.kernel.name] = name;
  }
}

}  // namespace

bool NativeFolder::may_prepare() const {
  return std::ranges::any_of(files, [](const Replacement& file) {
    if (file.handed_over) return file.has_prep;
    const fs::path extension = file.path.extension();
    const std::string_view contents = as_text(file.image);
    // A compressor may hide the name.
    const bool shows_names = extension == ".ptx" || is_source(file.path) || contents.starts_with("\177ELF");
    return extension != ".py" && (!shows_names || contents.find("_prep") != std::string_view::npos);
  });
}

const Replacement* NativeFolder::find(const trace::Kernel& kernel) const {
  const auto found = replacements.find(kernel.id);
  return found == replacements.end() ? nullptr : &files[found->second];
}

const std::string& NativeFolder::name_in_file(const trace::Kernel& kernel) const {
  const auto found = renamed.find(kernel.name);
  return found == renamed.end() ? kernel.name : found->second;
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

NativeFolder read_native_folder(const trace::Reader& reader, const Options& options, const Plan& plan,
                                std::optional<TemporaryFolder>& for_shim, const std::string& device) {
  if (options.native.empty()) return {};
  const engine::Traits& traits = engine::traits(options.engine);
  const FolderChoice choice = choose_folder(options, device);
  NativeFolder natives{.path = choice.path};
  if (!choice.problem.empty()) natives.problems.push_back(choice.problem);
  if (choice.path.empty()) return natives;
  std::optional<Manifest> manifest;
  if (has_manifest(natives.path)) manifest = read_manifest(natives.path / manifest_name);

  std::optional<KernelNames> elsewhere;
  const KnownKernels known{plan.all_kernels, [&]() -> const KernelNames& {
                             if (!elsewhere)
                               elsewhere = kernels_elsewhere(reader, manifest.value_or(Manifest()));
                             return *elsewhere;
                           }};
  KernelNames wanted = plan.kernels;
  if (options.native_kernels)
    std::erase_if(wanted, [&](const std::string& name) { return !options.native_kernels->contains(name); });
  const PortSettings settings = read_port_settings(options.native, natives.path);
  Pairing pairing = pair_ports(natives.path, options, settings, known, wanted,
                               [&] { return device.empty() ? target_of_sources(reader, options) : device; });
  const auto is_taken = [&](const fs::path& file) {
    return std::ranges::count(traits.native_extensions, file.extension().string()) != 0;
  };
  if (std::ranges::none_of(list_port_files(natives.path, settings), is_taken) &&
      plan.runs.engines().empty()) {
    natives.problems.push_back(fmt::format("{} holds no port for the {} engine, which takes NAME{}",
                                           natives.path.string(), options.engine,
                                           joined(traits.native_extensions, ", NAME")));
  }
  // With only some ports switched on, the others' faults do not count.
  if (!options.native_kernels) {
    natives.problems.insert(natives.problems.end(), pairing.problems.begin(), pairing.problems.end());
    natives.broken = std::move(pairing.broken);
  }
  natives.notes = std::move(pairing.notes);
  natives.unused = pairing.unused;
  note_unused(options, choice, settings, known, pairing, natives);
  for (const std::string& name : plan.runs.engines()) {
    const fs::path library = natives.path / (name + ".engine" + library_names::extension);
    natives.has_sources |= is_source(device_code_of(library, options.engine));
  }

  // A listed kernel with a file for another engine is not missing.
  const KernelNames with_files = kernels_with_files(natives.path);
  std::erase_if(wanted, [&](const std::string& name) {
    return !pairing.ports.contains(name) &&
           !(manifest && manifest->contains(name) && !with_files.contains(name));
  });
  const std::vector<IdentifiedKernel> kernels = identify_kernels(reader, wanted);
  assign_ports(kernels, manifest, pairing, natives);
  if (traits.hands_over) {
    natives.for_shim = for_shim.emplace().path();
    hand_over(natives, kernels, options);
  }
  return natives;
}

}  // namespace lockstep::replay
