#include "module/analysis/pointer_use.h"

#include "module/analysis/flow_analysis.h"
#include "module/analysis/stored_types.h"

namespace lockstep::module {

PointerUse::PointerUse(const std::string& ptx) : module_(ptx::parse(ptx)) {}

std::optional<KernelUse> PointerUse::kernel(const std::string& name) const {
  const ptx::Function* function = module_.find_function(name);
  if (function == nullptr || !function->is_kernel || !function->defined) return std::nullopt;
  return flow::Analysis(module_, *function, module_.address_taken).run();
}

std::map<uint32_t, std::string> PointerUse::stored_types(const std::string& kernel) const {
  const ptx::Function* function = module_.find_function(kernel);
  return function == nullptr ? std::map<uint32_t, std::string>() : module::stored_types(*function);
}

std::map<uint32_t, StoreKinds> PointerUse::store_kinds(const std::string& kernel) const {
  const ptx::Function* function = module_.find_function(kernel);
  return function == nullptr ? std::map<uint32_t, StoreKinds>() : module::store_kinds(*function);
}

std::vector<FunctionSlot> PointerUse::function_slots() const {
  std::vector<FunctionSlot> slots;
  for (const ptx::Variable& variable : module_.variables) {
    for (const ptx::AddressSlot& slot : variable.addresses) {
      // In a packed variable an address is eight slots of one byte.
      const bool starts_word = slot.first_byte == 0 && fits(slot.offset, 8, variable.size);
      if (slot.symbol.kind == ptx::SymbolKind::function && starts_word)
        slots.push_back({variable.name, slot.offset});
    }
  }
  return slots;
}

}  // namespace lockstep::module
