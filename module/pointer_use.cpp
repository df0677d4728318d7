#include "module/pointer_use.h"

#include "module/flow_analysis.h"
#include "module/stored_types.h"

namespace lockstep::module {
namespace {

void collect_functions(std::span<const ptx::Operand> operands, std::set<uint32_t>& functions) {
  for (const ptx::Operand& operand : operands) {
    if (operand.kind == ptx::OperandKind::symbol && operand.symbol.kind == ptx::SymbolKind::function) {
      functions.insert(operand.symbol.index);
    }
    collect_functions(operand.elements, functions);
  }
}

std::vector<uint32_t> functions_whose_address_is_taken(const ptx::Module& module) {
  std::set<uint32_t> functions;
  for (const ptx::Variable& variable : module.variables) {
    for (const ptx::AddressSlot& slot : variable.addresses) {
      if (slot.symbol.kind == ptx::SymbolKind::function) functions.insert(slot.symbol.index);
    }
  }
  for (const ptx::Function& function : module.functions) {
    for (const ptx::Instruction& instruction : function.body) {
      if (instruction.opcode != "call") collect_functions(instruction.operands, functions);
    }
  }
  return {functions.begin(), functions.end()};
}

}  // namespace

struct PointerUse::Impl {
  ptx::Module module;
  std::vector<uint32_t> indirect_targets = functions_whose_address_is_taken(module);
};

PointerUse::PointerUse(const std::string& ptx) : impl_(std::make_unique<Impl>(Impl{ptx::parse(ptx)})) {}

PointerUse::~PointerUse() = default;

std::optional<KernelUse> PointerUse::kernel(const std::string& name) const {
  const ptx::Function* function = impl_->module.find_function(name);
  if (function == nullptr || !function->is_kernel || !function->defined) return std::nullopt;
  return flow::Analysis(impl_->module, *function, impl_->indirect_targets).run();
}

std::map<uint32_t, std::string> PointerUse::stored_types(const std::string& kernel) const {
  const ptx::Function* function = impl_->module.find_function(kernel);
  return function == nullptr ? std::map<uint32_t, std::string>() : module::stored_types(*function);
}

std::vector<FunctionSlot> PointerUse::function_slots() const {
  std::vector<FunctionSlot> slots;
  for (const ptx::Variable& variable : impl_->module.variables) {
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
