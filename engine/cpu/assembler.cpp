// The rule of fusing, as ptxas 13.0 follows it for sm_90. A sum takes in a product if all that still reads
// the product is sums which have taken in none. They must be in its basic block, unless a factor needs no
// register. Sums go in order, and prefer the product with fewer readers, or else their first. Except on
// pairs of halves, those that are a product's only reader go before all others.

#include "engine/cpu/assembler.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "image/float_format.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::OperandKind;

template <class Visit>
void for_each_register(const Operand& operand, const Visit& visit) {
  if (operand.kind == OperandKind::reg) visit(operand.reg);
  for (const Operand& element : operand.elements) for_each_register(element, visit);
}

/// The first operand is the result unless it is an address. What only reads its first, as `bar` does, reads
/// no float there.
size_t result_count(const Instruction& instruction) {
  const bool call_without_results = instruction.opcode == "call" && !instruction.operands.empty() &&
                                    instruction.operands[0].kind != OperandKind::list;
  return instruction.operands.empty() || instruction.operands[0].kind == OperandKind::address ||
                 call_without_results
             ? 0
             : 1;
}

template <class Visit>
void for_each_read(const Instruction& instruction, const Visit& visit) {
  // wgmma adds to its first operand.
  for (size_t i = instruction.opcode == "wgmma" ? 0 : result_count(instruction);
       i < instruction.operands.size(); ++i)
    for_each_register(instruction.operands[i], visit);
}

template <class Visit>
void for_each_write(const Instruction& instruction, const Visit& visit) {
  if (result_count(instruction) != 0) for_each_register(instruction.operands[0], visit);
}

/// Whether it has `count` operands, the first a register.
bool computes(const Instruction& instruction, size_t count) {
  return instruction.operands.size() == count && instruction.operands[0].kind == OperandKind::reg &&
         !instruction.modifiers.empty();
}

/// Whether it is on floats, and has no modifier but its type and `allowed`.
bool is_plain(const Instruction& instruction, std::initializer_list<std::string_view> allowed) {
  const std::string& type = instruction.modifiers.back();
  return (type.starts_with('f') || type.starts_with("bf")) &&
         std::all_of(instruction.modifiers.begin(), instruction.modifiers.end() - 1,
                     [&](const std::string& modifier) { return std::ranges::count(allowed, modifier) != 0; });
}

bool is_product(const Instruction& instruction) {
  if (instruction.guard) return false;
  if (instruction.opcode == "rcp")
    return computes(instruction, 2) && instruction.mnemonic() == "rcp.approx.f32";
  if (!computes(instruction, 3)) return false;
  if (instruction.opcode == "div") return is_plain(instruction, {"approx", "full", "ftz"});
  return instruction.opcode == "mul" && is_plain(instruction, {"ftz"});
}

bool is_sum(const Instruction& instruction) {
  return (instruction.opcode == "add" || instruction.opcode == "sub") && computes(instruction, 3) &&
         is_plain(instruction, {"ftz", "sat"});
}

bool have_one_arithmetic(const Instruction& a, const Instruction& b) {
  return a.modifiers.back() == b.modifiers.back() && a.has("ftz") == b.has("ftz");
}

bool is_one_of(const Instruction& instruction, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::count(opcodes, instruction.opcode) != 0;
}

/// Whether it is a branch, or expands to code with one.
bool ends_block(const Instruction& instruction) {
  if (is_one_of(instruction, {"bra", "brx", "ret", "exit", "trap", "call"})) return true;
  if (is_one_of(instruction, {"membar", "fence"}))
    return !instruction.has("proxy") && !instruction.has("mbarrier_init");
  if (is_one_of(instruction, {"div", "rem", "rcp", "sqrt"}))
    return !instruction.has("approx") && !instruction.has("full") && !instruction.has("u32");
  if (instruction.opcode == "rsqrt") return instruction.has("f64") && !instruction.has("ftz");
  return instruction.guard &&
         std::ranges::count(instruction.operands, OperandKind::address, &Operand::kind) != 0;
}

/// The first instruction of each basic block, and the end of the body.
std::vector<size_t> block_starts(const ptx::Function& function) {
  std::vector<size_t> starts{0, function.body.size()};
  const auto add_label = [&](const ptx::Symbol& symbol) {
    if (symbol.kind == ptx::SymbolKind::label) starts.push_back(function.labels[symbol.index].instruction);
  };
  for (const ptx::Targets& targets : function.targets) std::ranges::for_each(targets.symbols, add_label);
  for (size_t i = 0; i < function.body.size(); ++i) {
    const Instruction& instruction = function.body[i];
    if (ends_block(instruction)) starts.push_back(i + 1);
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == OperandKind::symbol) add_label(operand.symbol);
    }
  }
  std::ranges::sort(starts);
  return starts;
}

/// For each register, whether some block may read what another left in it.
std::vector<bool> crossing_registers(const ptx::Function& function, const std::vector<size_t>& starts) {
  std::vector<bool> crossing(function.registers.size());
  for (const ptx::Variable& result : function.results) {
    if (result.space == ptx::Space::reg) crossing[result.reg] = true;
  }
  std::vector<size_t> written_in(function.registers.size());
  for (size_t block = 1; block < starts.size(); ++block) {
    for (size_t i = starts[block - 1]; i < starts[block]; ++i) {
      const Instruction& instruction = function.body[i];
      for_each_read(instruction,
                    [&](uint32_t reg) { crossing[reg] = crossing[reg] || written_in[reg] != block; });
      if (!instruction.guard) for_each_write(instruction, [&](uint32_t reg) { written_in[reg] = block; });
    }
  }
  return crossing;
}

}  // namespace

/// Follows products to their readers, in the order of the text.
class Assembler::Fuser {
 public:
  Fuser(Assembler& assembler, std::vector<bool> crossing)
      : assembler_(assembler), crossing_(std::move(crossing)), read_(crossing_.size()) {}

  void add(const Instruction& instruction) {
    std::optional<Held> result = copied_by(instruction);
    if (is_sum(instruction)) {
      add_sum(instruction);
    } else if (!result) {
      for_each_read(instruction, [&](uint32_t reg) { pin(reg); });
    }
    if (is_product(instruction) && !vanishes(instruction)) {
      result = Held{&candidates_.emplace_back(Candidate{&instruction, block_, travels(instruction)})};
      for_each_read(instruction, [&](uint32_t reg) { factors_.emplace(reg, result->product); });
    }
    for_each_read(instruction, [&](uint32_t reg) { read_[reg] = true; });
    for_each_write(instruction, [&](uint32_t reg) { overwrite(reg, instruction); });
    if (!result) return;
    const Operand& target = instruction.operands[0];
    held_[target.reg] = *result;
    if (assembler_.writes_[target.reg] > 1 || read_[target.reg]) lost_at_block_end_.push_back(target.reg);
  }

  void end_block() {
    for (const uint32_t reg : std::exchange(lost_at_block_end_, {})) {
      if (crossing_[reg]) pin(reg);
      held_.erase(reg);
    }
    ++block_;
  }

  void finish() {
    for (const bool early : {true, false}) {
      for (Sum& sum : sums_) {
        const auto readers = [&](uint32_t side) {
          const Candidate* product = sum.terms[side].product;
          return product == nullptr || product->pinned ? SIZE_MAX : product->sums;
        };
        const uint32_t side = readers(1) < readers(0) ? 1 : 0;
        const bool on_pairs = sum.instruction->modifiers.back().ends_with("x2");
        if (early ? readers(side) == 1 && !on_pairs : readers(side) != SIZE_MAX) fuse(sum, side);
      }
    }
  }

 private:
  struct Candidate {
    const Instruction* instruction = nullptr;
    size_t block = 0;
    bool travels = false;  ///< Sums of other blocks can take it in.
    size_t sums = 0;       ///< That read it.
    size_t fused = 0;
    bool pinned = false;  ///< Something reads it that cannot take it in.
    const Instruction* factor_overwritten_at = nullptr;
  };

  /// What a register holds.
  struct Held {
    Candidate* product = nullptr;
    bool negated = false;
  };

  struct Sum {
    const Instruction* instruction = nullptr;
    size_t block = 0;
    std::array<Held, 2> terms;
  };

  /// What is known of the two factors. A quotient's are its dividend, which only .approx.ftz leaves unscaled,
  /// and the divisor's reciprocal.
  std::array<Origin, 2> factor_origins(const Instruction& product) const {
    const Origin first = assembler_.origin_of(product.operands[1]);
    const Origin last = assembler_.origin_of(product.operands.back());
    if (product.opcode == "mul") return {first, last};
    if (last >= Origin::constant) return {first, last};
    return {product.has("approx") && product.has("ftz") ? first : Origin::unknown, Origin::unknown};
  }

  /// A product of constants is worked out, and a factor of one dropped.
  bool vanishes(const Instruction& product) const {
    const auto [left, right] = factor_origins(product);
    return std::min(left, right) >= Origin::constant ||
           (product.has("f32") && std::max(left, right) == Origin::one);
  }

  bool travels(const Instruction& product) const {
    return std::ranges::max(factor_origins(product)) >= Origin::constant_bank;
  }

  Held held_in(const Operand& operand) const {
    const auto found = operand.kind == OperandKind::reg ? held_.find(operand.reg) : held_.end();
    return found == held_.end() ? Held{} : found->second;
  }

  void pin(uint32_t reg) {
    if (const auto found = held_.find(reg); found != held_.end()) found->second.product->pinned = true;
  }

  /// A product passes through moves, and negations other than of bf16x2.
  std::optional<Held> copied_by(const Instruction& instruction) const {
    if (instruction.guard || !computes(instruction, 2)) return std::nullopt;
    const Held held = held_in(instruction.operands[1]);
    if (held.product == nullptr) return std::nullopt;
    if (instruction.opcode == "mov") return held;
    const Instruction& product = *held.product->instruction;
    if (instruction.opcode != "neg" || instruction.has("bf16x2") ||
        instruction.modifiers.back() != product.modifiers.back() ||
        (instruction.has("ftz") && !product.has("ftz")))
      return std::nullopt;
    return Held{held.product, !held.negated};
  }

  void add_sum(const Instruction& instruction) {
    Sum sum{&instruction, block_, {held_in(instruction.operands[1]), held_in(instruction.operands[2])}};
    const bool doubling = sum.terms[0].product == sum.terms[1].product;
    for (const Held& term : sum.terms) {
      if (term.product == nullptr) continue;
      ++term.product->sums;
      assembler_.sums_read_products_ = true;
      term.product->pinned |= doubling || (term.product->block != block_ && !term.product->travels) ||
                              !have_one_arithmetic(instruction, *term.product->instruction);
    }
    sums_.push_back(sum);
  }

  void overwrite(uint32_t reg, const Instruction& instruction) {
    if (instruction.guard) pin(reg);
    held_.erase(reg);
    const auto [first, last] = factors_.equal_range(reg);
    for (auto factor = first; factor != last; ++factor) {
      if (factor->second->factor_overwritten_at == nullptr)
        factor->second->factor_overwritten_at = &instruction;
    }
    factors_.erase(first, last);
  }

  void fuse(Sum& sum, uint32_t side) {
    Candidate& candidate = *sum.terms[side].product;
    Product*& product = assembler_.fused_products_[candidate.instruction];
    if (product == nullptr) product = &assembler_.products_.emplace_back(Product{candidate.instruction});
    const Instruction* overwritten = candidate.factor_overwritten_at;
    if (candidate.instruction->opcode != "mul" || candidate.block != sum.block ||
        (overwritten != nullptr && overwritten < sum.instruction))
      product->operands_last = false;
    product->needed = ++candidate.fused != candidate.sums;
    assembler_.fusions_[sum.instruction] = {product, side + 1, sum.terms[side].negated};
    if (Candidate* addend = sum.terms[1 - side].product) addend->pinned = true;
    sum.terms = {};
  }

  Assembler& assembler_;
  std::vector<bool> crossing_;
  std::vector<bool> read_;  ///< By register: whether the text has read it so far.
  size_t block_ = 0;
  /// Registers with a product that cannot be followed into other blocks.
  std::vector<uint32_t> lost_at_block_end_;
  std::deque<Candidate> candidates_;
  std::vector<Sum> sums_;
  std::map<uint32_t, Held> held_;                ///< By register.
  std::multimap<uint32_t, Candidate*> factors_;  ///< By register, until that is overwritten.
};

Assembler::Assembler(const ptx::Function& function, bool optimises)
    : writes_(function.registers.size()), origins_(function.registers.size()) {
  if (!optimises) return;
  // The caller writes parameters, and reads results wherever the function returns.
  for (const auto* variables : {&function.parameters, &function.results}) {
    for (const ptx::Variable& variable : *variables) {
      if (variable.space == ptx::Space::reg) ++writes_[variable.reg];
    }
  }
  for (const Instruction& instruction : function.body)
    for_each_write(instruction, [&](uint32_t reg) { ++writes_[reg]; });

  const std::vector<size_t> starts = block_starts(function);
  Fuser fuser(*this, crossing_registers(function, starts));
  for (size_t next = 1; next < starts.size(); ++next) {
    const auto block = std::span(function.body).subspan(starts[next - 1], starts[next] - starts[next - 1]);
    for (const Instruction& instruction : block) {
      for (const Operand& operand : instruction.operands) {
        if (origin_of(operand) >= Origin::constant) constants_.insert(&operand);
      }
      fuser.add(instruction);
      const Origin origin = origin_of_result(function, instruction);
      for_each_write(instruction, [&](uint32_t reg) { origins_[reg] = origin; });
    }
    fuser.end_block();
    for (const Instruction& instruction : block) {
      for_each_write(instruction, [&](uint32_t reg) {
        if (writes_[reg] > 1) origins_[reg] = Origin::unknown;
      });
    }
  }
  fuser.finish();
}

Assembler::Origin Assembler::origin_of(const Operand& operand) const {
  switch (operand.kind) {
    case OperandKind::reg: return origins_[operand.reg];
    case OperandKind::symbol: return Origin::constant_bank;
    case OperandKind::f64: return Origin::constant;
    case OperandKind::integer:
    case OperandKind::f32:
      return image::f32.magnitude(operand.value) == image::f32.one() ? Origin::one : Origin::constant;
    case OperandKind::vector: {
      Origin least = Origin::constant;
      for (const Operand& element : operand.elements) least = std::min(least, origin_of(element));
      return least;
    }
    default: return Origin::unknown;
  }
}

Assembler::Origin Assembler::origin_of_result(const ptx::Function& function,
                                              const Instruction& instruction) const {
  if (instruction.guard || instruction.operands.size() < 2) return Origin::unknown;
  const Operand& source = instruction.operands[1];
  if (is_one_of(instruction, {"mov", "neg", "abs"})) return origin_of(source);
  if (instruction.opcode == "ld" && source.kind == OperandKind::address && !source.elements.empty()) {
    const Operand& base = source.elements[0];
    const bool of_a_call = base.kind == OperandKind::symbol && base.symbol.kind == ptx::SymbolKind::variable;
    const bool in_bank =
        instruction.has("const") || (instruction.has("param") && function.is_kernel && !of_a_call);
    if (in_bank && origin_of(base) >= Origin::constant_bank) return Origin::constant_bank;
  }
  const bool folds = is_one_of(instruction, {"add", "sub", "mul", "fma", "div", "cvt", "min", "max", "rcp",
                                             "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos"}) &&
                     std::all_of(instruction.operands.begin() + 1, instruction.operands.end(),
                                 [&](const Operand& operand) { return is_constant(operand); });
  return folds ? Origin::constant : Origin::unknown;
}

Product* Assembler::product_of(const Instruction& instruction) const {
  const auto found = fused_products_.find(&instruction);
  return found == fused_products_.end() ? nullptr : found->second;
}

const Fusion* Assembler::fusion_of(const Instruction& instruction) const {
  const auto found = fusions_.find(&instruction);
  return found == fusions_.end() ? nullptr : &found->second;
}

bool Assembler::is_constant(const Operand& operand) const {
  return constants_.contains(&operand);
}

}  // namespace lockstep::engine::cpu
