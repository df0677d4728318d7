#pragma once

// The syntax tree of a PTX module. The parser resolves every name, so nothing here has a scope:
// operands refer to registers, variables, functions and labels by index, and every index is valid.
// It does not know the instruction set: opcodes, modifiers and operand counts are the reader's to check.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module::ptx {

enum class Space : uint8_t { reg, param, local, shared, global, constant, tex };
enum class Linkage : uint8_t { internal, visible, weak, common, external };

enum class TypeKind : uint8_t { bits, unsigned_integer, signed_integer, floating, predicate, opaque };

/// The type in a declaration.
struct Type {
  TypeKind kind = TypeKind::bits;
  uint8_t bytes = 0;  ///< 4 for .f16x2; 1 for .pred; 8 for .texref, .samplerref and .surfref.

  friend bool operator==(const Type&, const Type&) = default;
};

/// From a type's name without its dot, as in "u32". Nothing for any other word.
std::optional<Type> find_type(std::string_view name);

enum class SymbolKind : uint8_t {
  module_variable,  ///< Module::variables
  variable,         ///< Function::variables
  parameter,        ///< Function::parameters
  result,           ///< Function::results
  function,         ///< Module::functions
  label,            ///< Function::labels
  targets,          ///< Function::targets
};

struct Symbol {
  SymbolKind kind = SymbolKind::module_variable;
  uint32_t index = 0;

  friend bool operator==(const Symbol&, const Symbol&) = default;
};

/// Bytes of an initial value that hold an address: (address of symbol + addend) >> 8 * first_byte.
struct AddressSlot {
  uint64_t offset = 0;
  uint8_t size = 8;        ///< 8 or 4; 1 for a byte that a mask picks, as in `0xff00(name)`.
  uint8_t first_byte = 0;  ///< Which byte the mask picks.
  Symbol symbol;           ///< A module variable or a function.
  int64_t addend = 0;
  bool generic = false;  ///< Written `generic(name)`; else the address is in the variable's own space.
};

struct Variable {
  std::string name;
  Space space = Space::global;
  Linkage linkage = Linkage::internal;
  Type type;               ///< Of one scalar element.
  uint32_t alignment = 1;  ///< A power of two.
  uint64_t size = 0;       ///< In bytes; 0 for `.extern .shared .b8 name[]`.
  uint32_t offset = 0;     ///< Parameters and results: where it lies when they are laid out in order.
  uint32_t reg = 0;        ///< Parameters and results in Space::reg: their place in Function::registers.
  bool managed = false;
  Bytes initial;  ///< At most `size` bytes; the rest is zero, as are the address slots.
  std::vector<AddressSlot> addresses;
  uint32_t line = 0;

  /// Whether the module defines it in global or constant memory, where the host can ask for its address.
  bool is_device_data() const {
    return (space == Space::global || space == Space::constant) && size != 0 &&
           linkage != Linkage::external && type.kind != TypeKind::opaque;
  }
};

/// A scalar register. A vector register is several of these, and an operand that names it is a vector.
struct Register {
  std::string name;  ///< For messages: registers of different scopes may share one.
  Type type;
};

enum class OperandKind : uint8_t {
  reg,      ///< `reg`; `negated` for `!p` and `-r`; `name` is a video selector such as "b0", or empty.
  special,  ///< `name`, as in "%tid.x" or "%laneid".
  integer,  ///< `value`, in two's complement.
  f32,      ///< `value` has the bits of a 0f literal.
  f64,      ///< `value` has the bits of a 0d or decimal literal.
  symbol,   ///< `symbol`, plus `value` bytes.
  address,  ///< `[elements[0] + value]`, the base being a reg, symbol or integer. In the texture and
            ///< surface forms `[handle, {x, y}]` and `[texture, sampler, {x, y}]` more elements follow.
  vector,   ///< `{elements}`
  list,     ///< `(elements)`, the results or arguments of a call.
  pair,     ///< `elements[0] | elements[1]`
  sink,     ///< `_`
};

struct Operand {
  OperandKind kind = OperandKind::sink;
  bool negated = false;
  uint32_t reg = 0;  ///< In Function::registers.
  Symbol symbol;
  uint64_t value = 0;
  std::string name;
  std::vector<Operand> elements;
};

struct Guard {
  uint32_t reg = 0;
  bool negated = false;
};

struct Instruction {
  std::optional<Guard> guard;
  std::string opcode;  ///< Up to the first dot, as in "ld".
  /// In order and without dots, as in "global", "L1::evict_last", "u32".
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;  ///< A call has: [results] callee [arguments] [targets].
  uint32_t line = 0;
  uint32_t column = 1;

  bool has(std::string_view modifier) const;
  /// The opcode with its modifiers, as written.
  std::string mnemonic() const;
};

struct Label {
  std::string name;
  uint32_t instruction = 0;  ///< The one that follows it; Function::body's size at the very end.
};

/// A .callprototype, .calltargets or .branchtargets.
struct Targets {
  enum class Kind : uint8_t { prototype, calls, branches };

  Kind kind = Kind::prototype;
  std::vector<Symbol> symbols;       ///< Functions or labels.
  std::vector<Variable> parameters;  ///< Of a prototype.
  std::vector<Variable> results;     ///< Of a prototype.
};

/// What stands between a function's parameters and its body, as in `.maxntid 256, 1, 1`.
struct Directive {
  std::string name;  ///< Without the dot.
  std::vector<uint64_t> values;
};

/// A kernel or a device function. Its declarations and its definition are one Function.
struct Function {
  std::string name;
  bool is_kernel = false;
  bool defined = false;  ///< False for what is only declared, such as vprintf.
  Linkage linkage = Linkage::internal;
  std::vector<Variable> parameters;
  std::vector<Variable> results;
  uint32_t parameter_bytes = 0;  ///< Where the last parameter ends.
  std::vector<Directive> directives;

  std::vector<Register> registers;  ///< Only those that are used, however many `%r<N>` declares.
  /// Its .local, .shared and .param variables, of all scopes. A .global or .const one declared in a
  /// body is among the module's.
  std::vector<Variable> variables;
  std::vector<Label> labels;
  std::vector<Targets> targets;
  std::vector<Instruction> body;
  uint32_t line = 0;
};

struct Module {
  uint32_t version = 0;       ///< 87 for 8.7.
  std::string target;         ///< As in "sm_90a".
  uint32_t architecture = 0;  ///< 90 for sm_90a.
  bool debug = false;         ///< The assembler is not to optimise it.
  uint32_t address_size = 32;
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< The name of an .alias resolves to the function it stands for.

  // parse() works these out once, since each of thousands of kernels may ask.
  /// The functions that an initialiser or an instruction takes the address of, in ascending order.
  std::vector<uint32_t> address_taken;
  std::vector<uint32_t> functions_by_name;
  std::vector<uint32_t> variables_by_name;
  void build_index();

  /// Null when there is none.
  const Function* find_function(std::string_view name) const;
  const Variable* find_variable(std::string_view name) const;
};

/// Throws an Error that starts "PTX line L, column C: ". Nesting is bounded, no variable is larger than
/// 2^40 bytes and no parameter list than 2^20, and the tree's size is proportional to the text's.
Module parse(std::string_view text);
/// Like parse(), but reads only as far as `.address_size`: the result has no variables or functions.
Module parse_header(std::string_view text);

}  // namespace lockstep::module::ptx
