#pragma once

#include <initializer_list>
#include <string_view>

#include "engine/cpu/assembler.h"
#include "engine/cpu/lanewise.h"
#include "engine/cpu/linker.h"
#include "image/float_format.h"

namespace lockstep::engine::cpu {

/// The type that an instruction names.
struct Type {
  enum Kind : uint8_t {
    bits,
    unsigned_integer,
    signed_integer,
    floating,
    half_pair,
    predicate,
    bfloat,
    bfloat_pair,
    tensor_float,
    e4m3_pair,
    e5m2_pair
  };

  Kind kind = bits;
  uint8_t bytes = 4;

  bool wide() const { return bytes == 8; }
  bool is_signed() const { return kind == signed_integer; }
  bool is_integer() const { return kind <= signed_integer; }
  friend bool operator==(const Type&, const Type&) = default;
};

namespace types {
constexpr Type pred{Type::predicate, 1};
constexpr Type b16{Type::bits, 2};
constexpr Type b32{Type::bits, 4};
constexpr Type b64{Type::bits, 8};
constexpr Type u32{Type::unsigned_integer, 4};
constexpr Type s32{Type::signed_integer, 4};
constexpr Type u64{Type::unsigned_integer, 8};
constexpr Type f16{Type::floating, 2};
constexpr Type f16x2{Type::half_pair, 4};
constexpr Type bf16{Type::bfloat, 2};
constexpr Type bf16x2{Type::bfloat_pair, 4};
constexpr Type tf32{Type::tensor_float, 4};
constexpr Type e4m3x2{Type::e4m3_pair, 2};
constexpr Type e5m2x2{Type::e5m2_pair, 2};
constexpr Type f32{Type::floating, 4};
constexpr Type f64{Type::floating, 8};
}  // namespace types

class Origins;

/// Turns the instructions of one routine into operations.
///
/// An instruction's definition takes its modifiers and operands from here, and builds its result from
/// functions of one thread's values. Whatever it leaves untaken makes the instruction unsupported, so no
/// modifier is ever ignored by accident. Every slot that an operation gets is checked to be in the right
/// file.
class Decoder {
 public:
  Decoder(Linker& linker, uint32_t routine);

  /// Appends the routine's operations to the program.
  void decode_routine();

  Linker& linker() { return linker_; }
  const Assembler& assembler() const { return assembler_; }
  uint32_t routine() const { return routine_; }
  const ptx::Instruction& instruction() const { return *instruction_; }
  bool is(std::string_view opcode) const { return instruction_->opcode == opcode; }
  [[noreturn]] void refuse(const std::string& why) const;
  /// Makes reports say that the instruction's results may not be the hardware's.
  void approximate();
  /// As approximate(), but the results are exact for the one architecture that the engine imitates.
  void approximate_elsewhere();

  // Modifiers

  bool take(std::string_view modifier);
  /// The modifiers not yet taken, in order.
  std::vector<std::string_view> modifiers_left() const { return modifiers_; }
  /// Takes whichever of `choices` the instruction has, and returns its index.
  std::optional<uint32_t> take_one_of(std::initializer_list<std::string_view> choices);
  uint32_t require_one_of(std::initializer_list<std::string_view> choices);
  /// Takes the first type that is not yet taken.
  Type take_type();
  /// Takes a type, and refuses the instruction unless it is among `allowed`.
  Type take_type(std::initializer_list<Type> allowed);
  /// Takes a type, and refuses the instruction unless it is an integer of 16 bits or more.
  Type take_integer_type();
  /// 1 where there is neither .v2 nor .v4.
  uint32_t take_vector_size();
  /// .rn, .rz, .rm or .rp.
  std::optional<image::Rounding> take_rounding();

  // Operands

  size_t operand_count() const { return instruction_->operands.size(); }
  const ptx::Operand& operand(size_t index);
  /// The elements of a vector of `count`. An operand that is not a vector counts as a vector of one.
  std::span<const ptx::Operand> elements(const ptx::Operand& vector, size_t count) const;
  /// The two sides of `a|b`; the second is null for a plain operand.
  std::pair<const ptx::Operand*, const ptx::Operand*> pair(size_t index);

  /// The size of a register as a .b type, or .pred; nothing for any other operand.
  std::optional<Type> type_of(const ptx::Operand& operand) const;

  /// The two wide slots of a .b128 register, the low one first.
  std::array<Value, 2> halves_of(const ptx::Operand& operand) const;

  Value read(const ptx::Operand& source, Type type);
  Value read(size_t index, Type type) { return read(operand(index), type); }
  /// The address of a symbol in its own state space, plus `offset`.
  Value address_of(const ptx::Symbol& symbol, uint64_t offset, bool wide);
  Value constant(uint64_t bits, bool wide = false) { return linker_.constant(bits, wide); }

  /// Gives a register a value, extending it by `type` if the register is wider.
  void write(const ptx::Operand& target, Value value, Type type);
  void write(Value value, Type type) { write(operand(0), value, type); }
  /// A slot for an operation to write `target` through. It is the register's own where that can be.
  Slot result_slot(const ptx::Operand& target, Type type);

  // Operations

  /// A slot that is free until the next instruction.
  Value temporary(bool wide);
  /// A slot of the routine's own, which a recursive call leaves as it was.
  Value hidden_register(bool wide);
  /// Copies a value to a slot that outlasts the instruction.
  void keep(Value value, Value slot);
  /// Adds to Program::details, and returns the index.
  uint32_t add_detail(std::any detail);
  /// The slot of the carry flag.
  Value carry();
  /// The reference lasts until the next operation is emitted, so operands are read first.
  Op& emit(Handler handler, std::initializer_list<Value> sources = {});
  void emit(const Op& op);
  /// Emits a jump to the instruction at `index` in the function's body.
  void jump_to(uint32_t index);

  /// Emits `function`, a lambda without captures, over `sources`.
  template <class Function, class... Values>
  Value apply(Function /*function*/, Values... sources) {
    using Operation = Lanewise<Function>;
    static_assert(Operation::wide_arguments.size() == sizeof...(Values));
    return emit_lanewise(vectorized<Operation::run>(), is_wide<typename Operation::Result>,
                         Operation::wide_arguments, {sources...});
  }

  /// Emits `function` over operands 1, 2 and so on. Each is read as a `type`, or as .u32 or .u64 if the
  /// function's argument has the other width.
  template <class Function>
  Value apply_to_operands(Type type, Function /*function*/) {
    using Operation = Lanewise<Function>;
    return emit_over_operands(vectorized<Operation::run>(), is_wide<typename Operation::Result>,
                              Operation::wide_arguments, type);
  }

  /// As apply_to_operands(), and writes the result to operand 0.
  template <class Function>
  void compute(Type type, Function function) {
    write(apply_to_operands(type, function), type);
  }

  /// Moves a value to the other register file, if it is not yet there.
  Value resize(Value value, bool wide, bool sign_extend = false);

  /// Calls `body.operator()<T>()` with the C++ type of an integer of 16 bits or more.
  template <class Body>
  auto with_integer(Type type, Body body) {
    check_integer(type);
    if (!type.is_signed()) return with_unsigned(type, body);
    if (type.bytes == 2) return body.template operator()<int16_t>();
    return type.wide() ? body.template operator()<int64_t>() : body.template operator()<int32_t>();
  }

  /// As with_integer(), but T is always unsigned: for operations to which the sign makes no difference.
  template <class Body>
  auto with_unsigned(Type type, Body body) {
    check_integer(type);
    if (type.bytes == 2) return body.template operator()<uint16_t>();
    return with_word(type, body);
  }

  /// Calls `body.operator()<T>()` with uint32_t or uint64_t, whichever register file holds `type`.
  template <class Body>
  auto with_word(Type type, Body body) {
    return type.wide() ? body.template operator()<uint64_t>() : body.template operator()<uint32_t>();
  }

 private:
  struct PendingWrite {
    const ptx::Operand* target = nullptr;
    Value value;
    Type type;
  };

  void decode(const ptx::Instruction& instruction, Origins* origins);
  void apply_guard(size_t first_op);
  void check_integer(Type type) const;
  Value register_of(const ptx::Operand& operand, Type type) const;
  Value read_special(const std::string& name);
  Value read_literal(const ptx::Operand& source, Type type);
  Value emit_lanewise(Handler handler, bool wide_result, std::span<const bool> wide_arguments,
                      const std::vector<Value>& sources);
  Value emit_over_operands(Handler handler, bool wide_result, std::span<const bool> wide_arguments,
                           Type type);

  Linker& linker_;
  uint32_t routine_;
  std::vector<Op>& ops_;
  Assembler assembler_;
  std::optional<Value> carry_;
  std::array<std::vector<Value>, 2> temporaries_;   ///< Narrow, then wide.
  std::vector<std::pair<size_t, uint32_t>> jumps_;  ///< An operation, and the instruction that it aims at.

  // Of the current instruction.
  const ptx::Instruction* instruction_ = nullptr;
  std::vector<std::string_view> modifiers_;  ///< Those not yet taken.
  std::vector<bool> operands_taken_;
  std::array<size_t, 2> temporaries_used_{};
  std::optional<Value> fresh_result_;  ///< What the last operation computed, if nothing has read it yet.
  std::vector<PendingWrite> pending_writes_;
};

}  // namespace lockstep::engine::cpu
