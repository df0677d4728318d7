#include "replay/native/kernels.h"

namespace lockstep::replay {

void NativeKernels::note(const trace::Event& event) {
  const auto* unload = std::get_if<trace::UnloadModule>(&event);
  if (unload == nullptr) return;
  std::erase_if(loaded_, [&](const auto& entry) {
    if (folder_.recorded.at(entry.first).kernel.module != unload->id) return false;
    if (entry.second.kernel) entry.second.kernel->unload();
    return true;
  });
  for (const auto& [replacement, file] : files_[unload->id]) replica_.engine.unload_module(file.module);
  files_.erase(unload->id);
}

std::unique_ptr<NativeKernel> NativeKernels::load(const Replacement& replacement,
                                                  const trace::Kernel& kernel) {
  if (replacement.path.extension() == ".py") return load_python_kernel(replacement, replica_);
  const IdentifiedKernel& recorded = folder_.recorded.at(kernel.id);
  auto& files = files_[recorded.kernel.module];
  LoadedFile& file =
      files.try_emplace(&replacement, replacement, recorded.kernel, replica_, history_).first->second;
  return load_device_kernel(file, folder_.name_in_file(recorded.kernel), recorded, replica_.engine);
}

NativeKernel* NativeKernels::find(const trace::Kernel& kernel) {
  const Replacement* replacement = folder_.find(kernel);
  if (replacement == nullptr) return nullptr;
  if (!replacement->problem.empty()) throw Unsupported(replacement->problem);
  if (replacement->handed_over) return nullptr;
  const auto [entry, is_new] = loaded_.try_emplace(kernel.id);
  Loaded& loaded = entry->second;
  if (is_new) {
    try {
      loaded.kernel = load(*replacement, kernel);
    } catch (const Error& error) {
      loaded.failure = does_not_load(replacement->path, error.what());
    }
  }
  if (!loaded.kernel) throw Unsupported(loaded.failure);
  return loaded.kernel.get();
}

}  // namespace lockstep::replay
