#include "tools/manifest/manifest.h"

#include "base/output/output_file.h"
#include "base/text_file.h"
#include "engine/table.h"
#include "replay/native/pairing/pairing.h"
#include "replay/native/tree.h"
#include "trace/seek.h"

namespace lockstep::tools {
namespace {

namespace fs = std::filesystem;
using replay::KernelNames;
using replay::Manifest;

/// Sources are compiled only to learn their kernels' names, so any Radeon will do.
constexpr const char* any_radeon = "gfx1201";

Manifest listed_in(const fs::path& folder) {
  const fs::path file = folder / replay::manifest_name;
  return exists(file) ? replay::read_manifest(file) : Manifest();
}

/// The kernels that the folder ports for any engine, and those that its other files are named after.
KernelNames kernels_ported_in(const fs::path& root, const fs::path& folder, const KernelNames& recorded) {
  const replay::PortSettings settings = replay::read_port_settings(root, folder);
  KernelNames listed;
  for (const auto& [name, identities] : listed_in(folder)) listed.insert(name);
  const replay::KnownKernels known{recorded, [&]() -> const KernelNames& { return listed; }};
  const std::string name = folder.filename().string();
  const std::string radeon = name.starts_with("gfx") ? name.substr(0, name.find("-fp8")) : any_radeon;
  KernelNames kernels = replay::kernels_with_files(folder);
  for (const engine::Traits& row : engine::table()) {
    const auto target = [&] { return row.runs_on_amd ? radeon : ""; };
    for (const auto& [kernel, file] :
         pair_ports(folder, {.engine = row.name}, settings, known, {}, target).ported) {
      if (!recorded.contains(file.stem().string())) kernels.erase(file.stem().string());
      kernels.insert(kernel);
    }
  }
  return kernels;
}

void append_lines(const fs::path& file, const std::string& lines) {
  std::string text = exists(file) ? read_text_file(file) : "";
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  write_output(file, OutputKind::update(), as_bytes(text + lines));
}

}  // namespace

std::vector<WrittenManifest> write_manifests(const trace::Reader& reader, const fs::path& root) {
  if (is_regular_file(root)) fail("{} is a file, and a manifest lies in a folder of ports", root.string());
  KernelNames in_trace;
  for (const trace::KernelCount& count : take_census(reader).kernels) in_trace.insert(count.kernel.name);
  std::map<fs::path, KernelNames> ported;
  KernelNames names;
  for (const fs::path& folder : replay::folders_of_tree(root)) {
    ported[folder] = kernels_ported_in(root, folder, in_trace);
    names.insert(ported[folder].begin(), ported[folder].end());
  }
  Manifest recorded;
  for (replay::IdentifiedKernel& found : replay::identify_kernels(reader, names)) {
    if (!found.identities.empty()) recorded[found.kernel.name].merge(found.identities);
  }
  if (recorded.empty()) {
    fail("no file in {} ports a kernel with PTX in {}; `lockstep info` lists its kernels", root.string(),
         reader.file().path().string());
  }

  std::vector<WrittenManifest> written;
  for (const auto& [folder, kernels] : ported) {
    WrittenManifest manifest{folder / replay::manifest_name};
    Manifest listed = listed_in(folder);
    for (const std::string& name : kernels) {
      if (!recorded.contains(name)) {
        manifest.unmatched.push_back(name);
        continue;
      }
      for (const replay::Identity identity : recorded.at(name)) {
        if (!listed[name].contains(identity)) manifest.added[name].insert(identity);
      }
    }
    if (manifest.unmatched.size() != kernels.size()) written.push_back(std::move(manifest));
  }
  for (const WrittenManifest& manifest : written) {
    if (!manifest.added.empty()) append_lines(manifest.file, replay::to_text(manifest.added));
  }
  return written;
}

}  // namespace lockstep::tools
