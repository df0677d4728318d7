#pragma once

// What NVIDIA's assembler does to a function that changes its results: it fuses products into sums, and it
// knows which registers hold constants.

#include <deque>
#include <map>
#include <set>

#include "engine/cpu/program.h"

namespace lockstep::engine::cpu {

/// An instruction that ends in a multiplication which may be fused.
struct Product {
  const ptx::Instruction* instruction = nullptr;
  bool needed = true;  ///< Some instruction reads its rounded result.
  /// True if the instruction's operands are the factors, and keep their values until the last fused sum.
  bool operands_last = true;
  std::array<Value, 2> factors;  ///< Unless `operands_last`: slots with copies of the factors.
};

/// An `add` or `sub` that becomes an `fma`.
struct Fusion {
  Product* product = nullptr;
  uint32_t operand = 0;  ///< Which operand of the sum is the product: 1 or 2.
  bool negated = false;  ///< The product is negated before the sum reads it.
};

class Assembler {
 public:
  /// Unless it `optimises`, it fuses nothing and knows no constants.
  Assembler(const ptx::Function& function, bool optimises);

  /// Null unless the instruction is fused into some sum.
  Product* product_of(const ptx::Instruction& instruction) const;
  /// Null unless the instruction is a sum that a product is fused into.
  const Fusion* fusion_of(const ptx::Instruction& instruction) const;
  /// Whether the assembler can work out the value of this operand of an instruction.
  bool is_constant(const ptx::Operand& operand) const;
  /// Whether fusing can matter. The assembler's other optimisations may then change what it fuses.
  bool sums_read_products() const { return sums_read_products_; }

 private:
  class Fuser;

  /// What is known of a value; each implies those before it.
  enum class Origin : uint8_t {
    unknown,
    constant_bank,  ///< It needs no register: a kernel's parameter, a .const variable, or an address.
    constant,
    one,  ///< An f32 of 1 or -1.
  };

  Origin origin_of(const ptx::Operand& operand) const;
  Origin origin_of_result(const ptx::Function& function, const ptx::Instruction& instruction) const;

  std::vector<uint32_t> writes_;  ///< By register.
  std::vector<Origin> origins_;   ///< By register, at the place that the constructor has reached.
  std::set<const ptx::Operand*> constants_;
  std::deque<Product> products_;
  std::map<const ptx::Instruction*, Product*> fused_products_;
  std::map<const ptx::Instruction*, Fusion> fusions_;
  bool sums_read_products_ = false;
};

}  // namespace lockstep::engine::cpu
