#include "replay/native/pairing/port_file.h"

#include "base/error.h"
#include "module/binary/code_object.h"
#include "module/binary/cubin.h"
#include "module/ptx/slices.h"

namespace lockstep::replay {
namespace {

namespace fs = std::filesystem;

bool is_ptx(const Replacement& code) {
  return code.path.extension() == ".ptx" || (is_source(code.path) && !module::is_code_object(code.image));
}

}  // namespace

bool shows_kernels(const fs::path& file) {
  const fs::path extension = file.extension();
  return is_source(file) || extension == ".ptx" || extension == ".cubin" || extension == ".hsaco";
}

KernelNames kernels_in(const Replacement& code) try {
  if (is_ptx(code)) return module::ptx::Slices(std::string(as_text(code.image))).kernels();
  KernelNames names;
  if (module::is_code_object(code.image)) {
    for (const module::CodeObject& object : module::read_code_objects(code.image)) {
      for (const module::CodeObject::Kernel& kernel : object.kernels) names.insert(kernel.name);
    }
  } else if (code.path.extension() == ".cubin") {
    for (const std::string& name : module::cubin_kernel_names(code.image)) names.insert(name);
  }
  return names;
} catch (const Error&) {
  return {};
}

std::map<fs::path, PortFile> read_port_files(const std::map<fs::path, KernelNames>& files,
                                             const Options& options, const PortSettings& settings,
                                             const std::function<std::string()>& target) {
  std::map<fs::path, PortFile> ports;
  std::vector<Source> sources;
  for (const auto& [file, recorded] : files) {
    if (is_source(file)) {
      sources.push_back(read_source(file, settings));
      sources.back().wanted.assign(recorded.begin(), recorded.end());
    } else {
      ports[file].code = read_replacement(file);
    }
  }
  if (!sources.empty()) {
    for (CompiledSource& compiled : compile_sources(sources, options, target())) {
      PortFile& port = ports[compiled.code.path];
      port.code = std::move(compiled.code);
      port.amd_only = std::move(compiled.amd_only);
    }
  }
  for (auto& [file, port] : ports) port.kernels = kernels_in(port.code);
  return ports;
}

void keep_only(const KernelNames& kernels, Replacement& code) {
  if (!is_ptx(code)) return;
  const auto is_wanted = [&](std::string_view name) {
    if (name.starts_with("d4r_") || name == shared_bytes_variable) return true;
    const size_t phase = name.ends_with("_prep") ? name.rfind("_prep") : name.rfind("_post");
    return kernels.contains(std::string(name)) || kernels.contains(std::string(name.substr(0, phase)));
  };
  const std::string kept = module::ptx::only_reachable(std::string(as_text(code.image)), is_wanted);
  code.image = Bytes(kept.begin(), kept.end());
}

}  // namespace lockstep::replay
