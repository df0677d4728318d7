#pragma once

// The names that a PTX module and each of its nested blocks declare.

#include <deque>
#include <unordered_map>

#include "module/ptx/declaration.h"

namespace lockstep::module::ptx {

/// What the module's top level has declared so far.
class ModuleScope {
 public:
  ModuleScope(Module& module, uint64_t text_bytes);

  Module& module() { return module_; }
  std::optional<Symbol> find(std::string_view name) const;
  /// Throws if the name is not declared.
  Symbol resolve(const Token& name) const;

  /// Both merge the declaration with an earlier one of the same name, if there is one.
  Symbol declare(const Declarator& declarator);
  Symbol declare(const Token& name, Function function);

  /// Reads the `<N>` after `stem`, and returns the names that it stands for; without one, `stem` alone.
  std::vector<Token> parse_numbered(Lexer& lexer, const Token& stem);
  /// Reads the declarator of a variable, or of several that are numbered.
  std::vector<Declarator> parse_declarators(Lexer& lexer, const Specifiers& specifiers, Linkage linkage);

  uint64_t& initial_bytes_left() { return initial_bytes_left_; }

 private:
  Module& module_;
  std::unordered_map<std::string_view, Symbol> names_;
  std::deque<std::string> numbered_names_;  ///< Their tokens point here.
  uint64_t initial_bytes_left_;
};

/// The blocks that are open in one function.
class FunctionScope {
 public:
  FunctionScope(const ModuleScope& outer, Function& function) : outer_(outer), function_(function) {}

  void open() { blocks_.emplace_back(); }
  /// Closing the outermost block puts the real symbol in the place of each label reference.
  void close();

  void declare(const Token& name, Symbol symbol);
  /// With a count, declares the registers name0 to name(count - 1).
  void declare_registers(const Token& name, Type type, uint32_t lanes, std::optional<uint64_t> count);
  /// `symbol` is a label or a list of targets.
  void declare_label(const Token& name, Symbol symbol);

  /// A register, a vector of registers or a symbol; nothing for a label or an unknown name.
  std::optional<Operand> find(std::string_view name);
  /// Returns a placeholder, since a label may be declared after its use. close() resolves it.
  Symbol refer_to_label(const Token& name);

 private:
  struct Registers {
    Type type;
    uint32_t lanes = 1;
    uint64_t count = 1;
    std::unordered_map<uint64_t, uint32_t> used;  ///< From a number in the range to its first lane.
  };

  struct Block {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, Symbol> labels;
    std::unordered_map<std::string_view, Registers> registers;
    std::unordered_map<std::string_view, Registers> ranges;
    std::vector<uint32_t> unresolved;  ///< In references_.
  };

  struct LabelReference {
    Token name;
    Symbol symbol;
  };

  void require_new(const Token& name) const;
  Operand use(Registers& registers, uint64_t number, std::string_view name);
  std::optional<Operand> find_in_ranges(Block& block, std::string_view name);

  const ModuleScope& outer_;
  Function& function_;
  std::vector<Block> blocks_;
  std::vector<LabelReference> references_;
};

/// Calls `visit` on each symbol in the operands, at any depth.
void visit_symbols(auto& operands, const auto& visit) {
  for (auto& operand : operands) {
    if (operand.kind == OperandKind::symbol) visit(operand.symbol);
    visit_symbols(operand.elements, visit);
  }
}

/// Calls `visit` on each symbol in the function's operands and target lists.
void for_each_symbol(Function& function, const std::function<void(Symbol&)>& visit);

}  // namespace lockstep::module::ptx
