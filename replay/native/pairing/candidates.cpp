#include "replay/native/pairing/candidates.h"

#include <algorithm>

#include "engine/table.h"
#include "replay/native/pairing/names.h"
#include "replay/native/tree.h"

namespace lockstep::replay {

namespace fs = std::filesystem;

std::string first_part(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.substr(0, name.find('.'));
}

bool repeats_ports(const fs::path& file, const PortSettings& settings, const KernelNames& recorded,
                   const KernelNames& ported) try {
  if (!shows_kernels(file)) return false;
  KernelNames own;
  if (is_source(file)) {
    own = engine::compiler::declared_kernels(read_source(file, settings));
  } else {
    for (const std::string& name : kernels_in(read_replacement(file))) own.insert(unqualified_name(name));
  }
  bool has_any = false;
  for (const std::string& name : recorded) {
    if (!own.contains(unqualified_name(name))) continue;
    if (!ported.contains(name)) return false;
    has_any = true;
  }
  return has_any;
} catch (const Error&) {
  return false;
}

Candidates find_candidates(const fs::path& folder, const std::string& engine, const PortSettings& settings,
                           const KnownKernels& known) {
  const std::set<fs::path> files = list_port_files(folder, settings);
  const auto is_on_top = [top = list_folder(folder)](const fs::path& file) { return top.contains(file); };

  Candidates found;
  std::vector<fs::path> unnamed;  // In the engine's order of preference.
  KernelNames named;
  KernelNames built;  // Those of them whose files may have been compiled from another.
  for (const std::string_view extension : engine::traits(engine).native_extensions) {
    for (const fs::path& file : files) {
      if (file.extension() != extension) continue;
      if (const std::string name = file.stem().string(); is_on_top(file) && known.recorded.contains(name)) {
        if (found.named.emplace(name, file).second && !is_source(file)) built.insert(name);
        named.insert(name);
      } else if (shows_kernels(file) && !known.elsewhere().contains(name)) {
        unnamed.push_back(file);
      }
    }
  }
  if (unnamed.empty()) return found;

  std::set<fs::path> included;
  std::error_code missing;
  for (const fs::path& file : files) {
    if (!is_source(file)) continue;
    for (const fs::path& part : includes_of(file, settings)) {
      if (!equivalent(part, file, missing)) included.insert(fs::weakly_canonical(part, missing));
    }
  }
  std::map<fs::path, fs::path> preferred;  // The extension that is taken, for each name without one.
  for (const fs::path& file : unnamed) {
    if (included.contains(fs::weakly_canonical(file, missing))) continue;
    const auto twin = preferred.try_emplace(file.parent_path() / first_part(file), file.extension()).first;
    const bool may_be_their_source = file.extension() == ".cu" || !is_on_top(file);
    // PTX or a cubin beside a .hip file is most likely the original's, which must not pass in its place.
    const bool is_hip = file.extension() == ".hip";
    const bool is_twin = twin->second != file.extension() && (!is_hip || twin->second == ".hsaco");
    const KernelNames& products = is_hip ? built : named;
    const bool is_spare = is_twin || products.contains(first_part(file)) ||
                          (may_be_their_source && repeats_ports(file, settings, known.recorded, products));
    (is_spare ? found.passed_over : found.others).insert(file);
  }
  return found;
}

}  // namespace lockstep::replay
