#include "replay/module_facts.h"

#include "base/error.h"
#include "trace/module_ptx.h"

namespace lockstep::replay {

std::string readable_ptx(ByteView image, const trace::Device& recorded_on) {
  std::optional<module::Ptx> ptx = trace::ptx_of(image, recorded_on);
  return ptx ? std::move(ptx->text) : std::string();
}

ModuleFacts::Text& ModuleFacts::text_of(trace::ModuleId id) {
  if (const auto found = texts_.find(id); found != texts_.end()) return found->second;
  module::ptx::Slices slices(
      readable_ptx(reader_.read_blob(state_.modules().at(id).image), reader_.device()));
  return texts_.emplace(id, Text{std::move(slices)}).first->second;
}

std::optional<module::KernelUse> ModuleFacts::of_slice(const trace::Kernel& kernel) {
  if (modules_.contains(kernel.module)) return std::nullopt;
  Text& text = text_of(kernel.module);
  const std::optional<std::string> slice = text.slices.only(kernel.name);
  if (!slice || (text.bytes_parsed += slice->size()) > text.slices.text().size() / 2) return std::nullopt;
  try {
    std::optional<module::KernelUse> use = module::PointerUse(*slice).kernel(kernel.name);
    // Other kernels may take the addresses of functions. That bears on an indirect call, and on what is
    // assumed when the analysis gives up.
    if (use && (use->calls_through_pointers || (use->follows_loaded_pointers && use->uses_loaded_handles)))
      return std::nullopt;
    return use;
  } catch (const Error&) {
    return std::nullopt;
  }
}

const module::PointerUse* ModuleFacts::of_module(trace::ModuleId id) {
  const auto [entry, is_new] = modules_.try_emplace(id);
  if (!is_new) return entry->second.get();
  const Text text = std::move(text_of(id));
  texts_.erase(id);
  const std::string& ptx = text.slices.text();
  try {
    if (!ptx.empty()) entry->second = std::make_unique<module::PointerUse>(ptx);
  } catch (const Error&) {
    return nullptr;  // An engine may run PTX that we cannot parse; its words are then doubtful.
  }
  return entry->second.get();
}

const module::KernelUse* ModuleFacts::of_kernel(const trace::Kernel& kernel) {
  // That PTX is another program, and says nothing of what the recorded one reads.
  if (kernel.ptx_trial == trace::PtxTrial::differed) return nullptr;
  const auto [entry, is_new] = kernels_.try_emplace(kernel.id);
  if (is_new) {
    entry->second = of_slice(kernel);
    if (const module::PointerUse* use = entry->second ? nullptr : of_module(kernel.module))
      entry->second = use->kernel(kernel.name);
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

const std::map<uint32_t, module::StoreKinds>& ModuleFacts::store_kinds(const trace::Kernel& kernel) {
  const auto [entry, is_new] = store_kinds_.try_emplace(kernel.id);
  if (const module::PointerUse* use = is_new ? of_module(kernel.module) : nullptr)
    entry->second = use->store_kinds(kernel.name);
  return entry->second;
}

}  // namespace lockstep::replay
