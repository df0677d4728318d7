#include "module/ptx/syntax.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "module/ptx/scope.h"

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

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  using enum TypeKind;
  if (name == "pred") return Type{predicate, 1};
  if (name == "texref" || name == "samplerref" || name == "surfref") return Type{opaque, 8};
  if (name == "f16" || name == "bf16") return Type{floating, 2};
  if (name == "f32" || name == "f16x2" || name == "bf16x2") return Type{floating, 4};
  if (name == "f64") return Type{floating, 8};
  if (name == "b128") return Type{bits, 16};
  for (const auto& [letter, kind] : {std::pair{'b', bits}, {'u', unsigned_integer}, {'s', signed_integer}}) {
    for (const uint8_t bytes : {1, 2, 4, 8}) {
      if (name.starts_with(letter) && name.substr(1) == std::to_string(8 * bytes)) return Type{kind, bytes};
    }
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
  const auto take = [&](const Symbol& symbol) {
    if (symbol.kind == SymbolKind::function) taken.insert(symbol.index);
  };
  for (const Variable& variable : variables) {
    for (const AddressSlot& slot : variable.addresses) take(slot.symbol);
  }
  for (const Function& function : functions) {
    for (const Instruction& instruction : function.body) {
      if (instruction.opcode != "call") visit_symbols(instruction.operands, take);
    }
  }
  address_taken.assign(taken.begin(), taken.end());
}

}  // namespace lockstep::module::ptx
