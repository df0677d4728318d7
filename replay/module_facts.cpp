#include "replay/module_facts.h"

#include "base/error.h"
#include "module/image.h"

namespace lockstep::replay {

std::string readable_ptx(ByteView image) {
  try {
    return module::find_ptx(image).value_or("");
  } catch (const Error&) {
    return "";
  }
}

const module::PointerUse* ModuleFacts::of_module(trace::ModuleId id) {
  const auto [entry, is_new] = modules_.try_emplace(id);
  if (!is_new) return entry->second.get();
  const std::string ptx = readable_ptx(reader_.read_blob(state_.modules().at(id).image));
  try {
    if (!ptx.empty()) entry->second = std::make_unique<module::PointerUse>(ptx);
  } catch (const Error&) {
    return nullptr;  // An engine may run PTX that we cannot parse; its words are then doubtful.
  }
  return entry->second.get();
}

const module::KernelUse* ModuleFacts::of_kernel(const trace::Kernel& kernel) {
  const auto [entry, is_new] = kernels_.try_emplace(kernel.id);
  if (is_new) {
    if (const module::PointerUse* use = of_module(kernel.module)) entry->second = use->kernel(kernel.name);
    // A dump came without code. Its pointers are the words that fall in its allocations, as unread ones are.
    if (state_.modules().at(kernel.module).image.size == 0) entry->second.emplace();
  }
  return entry->second ? &*entry->second : nullptr;
}

std::map<uint32_t, std::string> ModuleFacts::stored_types(const trace::Kernel& kernel) {
  const auto [entry, is_new] = stored_types_.try_emplace(kernel.id);
  if (is_new) {
    if (const module::PointerUse* use = of_module(kernel.module))
      entry->second = use->stored_types(kernel.name);
  }
  return entry->second;
}

}  // namespace lockstep::replay
