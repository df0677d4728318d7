#include "module/ptx/syntax.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace lockstep::module::ptx {
namespace {

template <class T>
std::vector<uint32_t> order_by_name(const std::vector<T>& list) {
  std::vector<uint32_t> order(list.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](uint32_t nth) { return std::pair(std::string_view(list[nth].name), nth); });
  return order;
}

template <class T>
const T* find_named(const std::vector<T>& list, const std::vector<uint32_t>& order, std::string_view name) {
  const auto found = std::ranges::lower_bound(order, name, {},
                                              [&](uint32_t nth) { return std::string_view(list[nth].name); });
  return found == order.end() || list[*found].name != name ? nullptr : &list[*found];
}

void collect_functions(std::span<const Operand> operands, std::set<uint32_t>& functions) {
  for (const Operand& operand : operands) {
    if (operand.kind == OperandKind::symbol && operand.symbol.kind == SymbolKind::function) {
      functions.insert(operand.symbol.index);
    }
    collect_functions(operand.elements, functions);
  }
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  using enum TypeKind;
  static constexpr std::pair<std::string_view, Type> types[] = {{"b8", {bits, 1}},
                                                                {"b16", {bits, 2}},
                                                                {"b32", {bits, 4}},
                                                                {"b64", {bits, 8}},
                                                                {"b128", {bits, 16}},
                                                                {"u8", {unsigned_integer, 1}},
                                                                {"u16", {unsigned_integer, 2}},
                                                                {"u32", {unsigned_integer, 4}},
                                                                {"u64", {unsigned_integer, 8}},
                                                                {"s8", {signed_integer, 1}},
                                                                {"s16", {signed_integer, 2}},
                                                                {"s32", {signed_integer, 4}},
                                                                {"s64", {signed_integer, 8}},
                                                                {"f16", {floating, 2}},
                                                                {"f16x2", {floating, 4}},
                                                                {"bf16", {floating, 2}},
                                                                {"bf16x2", {floating, 4}},
                                                                {"f32", {floating, 4}},
                                                                {"f64", {floating, 8}},
                                                                {"pred", {predicate, 1}},
                                                                {"texref", {opaque, 8}},
                                                                {"samplerref", {opaque, 8}},
                                                                {"surfref", {opaque, 8}}};
  for (const auto& [spelling, type] : types) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::string Instruction::mnemonic() const {
  std::string text = opcode;
  for (const std::string& modifier : modifiers) text.append(".").append(modifier);
  return text;
}

const Function* Module::find_function(std::string_view name) const {
  return find_named(functions, functions_by_name, name);
}

const Variable* Module::find_variable(std::string_view name) const {
  return find_named(variables, variables_by_name, name);
}

void Module::build_index() {
  functions_by_name = order_by_name(functions);
  variables_by_name = order_by_name(variables);
  std::set<uint32_t> taken;
  for (const Variable& variable : variables) {
    for (const AddressSlot& slot : variable.addresses) {
      if (slot.symbol.kind == SymbolKind::function) taken.insert(slot.symbol.index);
    }
  }
  for (const Function& function : functions) {
    for (const Instruction& instruction : function.body) {
      if (instruction.opcode != "call") collect_functions(instruction.operands, taken);
    }
  }
  address_taken.assign(taken.begin(), taken.end());
}

}  // namespace lockstep::module::ptx
