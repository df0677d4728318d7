#include "module/ptx/scope.h"

#include <algorithm>

#include "module/ptx/constant.h"

namespace lockstep::module::ptx {
namespace {

[[noreturn]] void fail_twice(const Token& name) {
  fail_at(name, "{} is declared twice", quote(name));
}

[[noreturn]] void fail_undeclared(const Token& name) {
  fail_at(name, "{} is not declared", quote(name));
}

bool same_layout(const std::vector<Variable>& first, const std::vector<Variable>& second) {
  return std::ranges::equal(first, second, [](const Variable& a, const Variable& b) {
    return a.space == b.space && a.size == b.size;
  });
}

}  // namespace

ModuleScope::ModuleScope(Module& module, uint64_t text_bytes)
    : module_(module), initial_bytes_left_(8 * text_bytes + (uint64_t{16} << 20)) {}

std::optional<Symbol> ModuleScope::find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? std::nullopt : std::optional(found->second);
}

Symbol ModuleScope::resolve(const Token& name) const {
  const std::optional<Symbol> symbol = find(name.text);
  if (!symbol) fail_undeclared(name);
  return *symbol;
}

Symbol ModuleScope::declare(const Declarator& declarator) {
  const Symbol next{SymbolKind::module_variable, static_cast<uint32_t>(module_.variables.size())};
  const auto [entry, is_new] = names_.emplace(declarator.name.text, next);
  if (is_new) {
    module_.variables.push_back(declarator.variable);
    return next;
  }
  if (entry->second.kind != SymbolKind::module_variable) fail_twice(declarator.name);
  Variable& earlier = module_.variables[entry->second.index];
  if (earlier.space != declarator.variable.space) fail_twice(declarator.name);
  if (declarator.variable.linkage != Linkage::external) {
    if (earlier.linkage != Linkage::external) fail_twice(declarator.name);
    earlier = declarator.variable;
  }
  return entry->second;
}

Symbol ModuleScope::declare(const Token& name, Function function) {
  const Symbol next{SymbolKind::function, static_cast<uint32_t>(module_.functions.size())};
  const auto [entry, is_new] = names_.emplace(name.text, next);
  if (is_new) {
    module_.functions.push_back(std::move(function));
    return next;
  }
  if (entry->second.kind != SymbolKind::function) fail_twice(name);
  Function& earlier = module_.functions[entry->second.index];
  if (earlier.defined && function.defined) fail_at(name, "{} is defined twice", quote(name));
  if (earlier.is_kernel != function.is_kernel || !same_layout(earlier.parameters, function.parameters) ||
      !same_layout(earlier.results, function.results)) {
    fail_at(name, "{} differs from its declaration on line {}", quote(name), earlier.line);
  }
  if (function.defined) earlier = std::move(function);
  return entry->second;
}

std::vector<Token> ModuleScope::parse_numbered(Lexer& lexer, const Token& stem) {
  const std::optional<uint64_t> count = parse_count(lexer);
  if (!count) return {stem};
  const uint64_t bytes_each = sizeof(Variable) + stem.text.size();
  if (*count > initial_bytes_left_ / bytes_each) refuse_at(stem, fmt::format("a range of {} names", *count));
  initial_bytes_left_ -= *count * bytes_each;
  std::vector<Token> names(*count, stem);
  for (size_t i = 0; i < names.size(); ++i)
    names[i].text = numbered_names_.emplace_back(fmt::format("{}{}", stem.text, i));
  return names;
}

std::vector<Declarator> ModuleScope::parse_declarators(Lexer& lexer, const Specifiers& specifiers,
                                                       Linkage linkage) {
  Declarator declarator = parse_declarator(lexer, specifiers);
  declarator.variable.linkage = linkage;
  std::vector<Declarator> all;
  for (const Token& name : parse_numbered(lexer, declarator.name)) {
    declarator.name = name;
    declarator.variable.name = name.text;
    all.push_back(declarator);
  }
  return all;
}

void FunctionScope::close() {
  const Block block = std::move(blocks_.back());
  blocks_.pop_back();
  for (const uint32_t index : block.unresolved) {
    LabelReference& reference = references_[index];
    if (const auto found = block.labels.find(reference.name.text); found != block.labels.end()) {
      reference.symbol = found->second;
    } else if (blocks_.empty()) {
      fail_undeclared(reference.name);
    } else {
      blocks_.back().unresolved.push_back(index);
    }
  }
  if (!blocks_.empty()) return;
  for (const Targets& targets : function_.targets) {
    if (targets.kind != Targets::Kind::branches) continue;
    for (const Symbol& symbol : targets.symbols) {
      const LabelReference& reference = references_[symbol.index];
      if (reference.symbol.kind != SymbolKind::label) {
        fail_at(reference.name, "{} is not a label", quote(reference.name));
      }
    }
  }
  for_each_symbol(function_, [&](Symbol& symbol) {
    if (symbol.kind == SymbolKind::label) symbol = references_[symbol.index].symbol;
  });
}

void FunctionScope::require_new(const Token& name) const {
  const Block& block = blocks_.back();
  if (block.symbols.contains(name.text) || block.registers.contains(name.text)) fail_twice(name);
}

void FunctionScope::declare(const Token& name, Symbol symbol) {
  require_new(name);
  blocks_.back().symbols.emplace(name.text, symbol);
}

void FunctionScope::declare_registers(const Token& name, Type type, uint32_t lanes,
                                      std::optional<uint64_t> count) {
  if (!count) require_new(name);
  auto& table = count ? blocks_.back().ranges : blocks_.back().registers;
  if (!table.emplace(name.text, Registers{type, lanes, count.value_or(1)}).second) fail_twice(name);
}

void FunctionScope::declare_label(const Token& name, Symbol symbol) {
  if (!blocks_.back().labels.emplace(name.text, symbol).second) fail_twice(name);
}

Operand FunctionScope::use(Registers& registers, uint64_t number, std::string_view name) {
  std::vector<Register>& all = function_.registers;
  const auto [entry, is_new] = registers.used.try_emplace(number, static_cast<uint32_t>(all.size()));
  if (is_new) all.insert(all.end(), registers.lanes, {std::string(name), registers.type});
  if (registers.lanes == 1) return {.kind = OperandKind::reg, .reg = entry->second};
  Operand vector{.kind = OperandKind::vector};
  for (uint32_t lane = 0; lane < registers.lanes; ++lane) {
    vector.elements.push_back({.kind = OperandKind::reg, .reg = entry->second + lane});
  }
  return vector;
}

std::optional<Operand> FunctionScope::find_in_ranges(Block& block, std::string_view name) {
  // The stem may itself end in digits, so each split is tried.
  constexpr size_t max_digits = 10;
  uint64_t number = 0, weight = 1;
  for (size_t digits = 1; digits < name.size() && digits <= max_digits; ++digits, weight *= 10) {
    const size_t split = name.size() - digits;
    if (name[split] < '0' || name[split] > '9') break;
    number += weight * (name[split] - '0');
    const bool stem_ends_in_digit = name[split - 1] >= '0' && name[split - 1] <= '9';
    if (name[split] == '0' && digits > 1 && stem_ends_in_digit) continue;
    const auto found = block.ranges.find(name.substr(0, split));
    if (found != block.ranges.end() && number < found->second.count) return use(found->second, number, name);
  }
  return std::nullopt;
}

std::optional<Operand> FunctionScope::find(std::string_view name) {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (const auto found = block->registers.find(name); found != block->registers.end()) {
      return use(found->second, 0, name);
    }
    if (const auto found = block->symbols.find(name); found != block->symbols.end()) {
      return Operand{.kind = OperandKind::symbol, .symbol = found->second};
    }
    if (auto operand = find_in_ranges(*block, name)) return operand;
  }
  if (const auto symbol = outer_.find(name)) return Operand{.kind = OperandKind::symbol, .symbol = *symbol};
  return std::nullopt;
}

Symbol FunctionScope::refer_to_label(const Token& name) {
  const auto index = static_cast<uint32_t>(references_.size());
  references_.push_back({name});
  blocks_.back().unresolved.push_back(index);
  return {SymbolKind::label, index};
}

void for_each_symbol(Function& function, const std::function<void(Symbol&)>& visit) {
  for (Instruction& instruction : function.body) visit_symbols(instruction.operands, visit);
  for (Targets& targets : function.targets) std::ranges::for_each(targets.symbols, visit);
}

}  // namespace lockstep::module::ptx
