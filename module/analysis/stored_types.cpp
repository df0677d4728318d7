#include "module/analysis/stored_types.h"

#include <algorithm>
#include <set>

namespace lockstep::module {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::OperandKind;

/// A register's facts stop growing here, which bounds the work on any PTX.
constexpr size_t most_facts = 16;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

void collect_registers(const Operand& operand, std::vector<uint32_t>& registers) {
  if (operand.kind == OperandKind::reg) registers.push_back(operand.reg);
  if (operand.kind != OperandKind::vector && operand.kind != OperandKind::pair) return;
  for (const Operand& element : operand.elements) collect_registers(element, registers);
}

std::vector<uint32_t> registers_of(std::span<const Operand> operands) {
  std::vector<uint32_t> registers;
  for (const Operand& operand : operands) collect_registers(operand, registers);
  return registers;
}

/// The first type among the modifiers, which is the result's, without "x2". Empty for untyped bits.
std::string result_type(const Instruction& instruction) {
  for (std::string_view name : instruction.modifiers) {
    if (name.ends_with("x2")) name.remove_suffix(2);
    if (is_one_of(name, {"f16", "bf16", "f32", "f64", "e4m3", "e5m2", "u8", "u16", "u32", "u64"}))
      return std::string(name);
    if (is_one_of(name, {"s8", "s16", "s32", "s64"})) return "i" + std::string(name.substr(1));
    if (name == "tf32") return "f32";
  }
  return "";
}

bool is_integer(const std::string& type) {
  return type.starts_with('u') || type.starts_with('i');
}

uint32_t access_bytes(const Instruction& instruction) {
  for (const std::string& name : instruction.modifiers) {
    if (const std::optional<ptx::Type> type = ptx::find_type(name)) return type->bytes;
  }
  return 0;
}

/// Facts that flow from register to register.
template <class Fact>
class Flow {
 public:
  explicit Flow(size_t registers) : facts_(registers), edges_(registers) {}

  void seed(uint32_t reg, const Fact& fact) {
    if (facts_[reg].size() < most_facts && facts_[reg].insert(fact).second) pending_.emplace_back(reg, fact);
  }

  void connect(const std::vector<uint32_t>& from, const std::vector<uint32_t>& to) {
    if (from.size() > most_facts || to.size() > most_facts) return;
    for (const uint32_t reg : from) edges_[reg].insert(edges_[reg].end(), to.begin(), to.end());
  }

  void spread() {
    while (!pending_.empty()) {
      const auto [reg, fact] = pending_.back();
      pending_.pop_back();
      for (const uint32_t next : edges_[reg]) seed(next, fact);
    }
  }

  const std::set<Fact>& of(uint32_t reg) const { return facts_[reg]; }

 private:
  std::vector<std::set<Fact>> facts_;
  std::vector<std::vector<uint32_t>> edges_;
  std::vector<std::pair<uint32_t, Fact>> pending_;
};

/// Which words of the parameter block each register may have been derived from, as an address.
Flow<uint32_t> trace_pointers(const ptx::Function& kernel) {
  Flow<uint32_t> flow(kernel.registers.size());
  std::map<uint32_t, uint64_t> into_block;  // Registers that hold a parameter's own address.
  const auto place = [&](const Operand& operand) -> std::optional<uint64_t> {
    if (operand.kind == OperandKind::reg && into_block.contains(operand.reg)) return into_block[operand.reg];
    if (operand.kind != OperandKind::symbol || operand.symbol.kind != ptx::SymbolKind::parameter)
      return std::nullopt;
    return kernel.parameters[operand.symbol.index].offset + operand.value;
  };
  for (const Instruction& instruction : kernel.body) {
    const std::span<const Operand> operands = instruction.operands;
    if (operands.size() < 2) continue;
    const std::vector<uint32_t> results = registers_of(operands.first(1));
    if (instruction.opcode == "ld" && instruction.has("param") && !operands[1].elements.empty()) {
      const std::optional<uint64_t> base = place(operands[1].elements[0]);
      if (!base || access_bytes(instruction) != 8) continue;
      for (size_t nth = 0; nth < results.size(); ++nth)
        flow.seed(results[nth], *base + operands[1].value + 8 * nth);
    } else if (const auto base = place(operands[1]);
               base && instruction.opcode == "mov" && !results.empty()) {
      into_block[results[0]] = *base;
    } else if (is_one_of(instruction.opcode, {"mov", "cvta", "add", "selp", "and", "or"})) {
      flow.connect(registers_of(operands.subspan(1)), results);
    } else if (instruction.opcode == "sub") {
      flow.connect(registers_of(operands.subspan(1, 1)), results);
    } else if (instruction.opcode == "mad") {
      flow.connect(registers_of(operands.last(1)), results);
    }
  }
  flow.spread();
  return flow;
}

/// The types of the arithmetic that each register's bits may come from.
Flow<std::string> trace_types(const ptx::Function& kernel) {
  Flow<std::string> flow(kernel.registers.size());
  for (const Instruction& instruction : kernel.body) {
    const std::span<const Operand> operands = instruction.operands;
    if (operands.size() < 2 || is_one_of(instruction.opcode, {"ld", "ldu", "setp"})) continue;
    const std::vector<uint32_t> results = registers_of(operands.first(1));
    const std::string type = result_type(instruction);
    const bool resizes =
        instruction.opcode == "cvt" &&
        std::ranges::all_of(instruction.modifiers, [](const auto& name) { return name.starts_with('u'); });
    if (is_one_of(instruction.opcode, {"shl", "shr", "shfl", "bfe", "movmatrix"}) || resizes) {
      flow.connect(registers_of(operands.subspan(1, 1)), results);
    } else if (is_one_of(instruction.opcode, {"mov", "selp", "and", "or", "xor", "prmt", "bfi"})) {
      flow.connect(registers_of(operands.subspan(1, std::min<size_t>(2, operands.size() - 1))), results);
    } else if (!type.empty()) {
      for (const uint32_t reg : results) flow.seed(reg, type);
    }
  }
  flow.spread();
  return flow;
}

std::set<std::string> types_stored_by(const Instruction& store, const Operand& value,
                                      const Flow<std::string>& flow) {
  const std::string declared = result_type(store);
  if (!declared.empty() && (!is_integer(declared) || store.opcode != "st")) return {declared};
  std::set<std::string> floats;
  std::set<char> signs;
  for (const uint32_t reg : registers_of({&value, 1})) {
    for (const std::string& type : flow.of(reg)) {
      if (is_integer(type)) {
        signs.insert(type[0]);
      } else {
        floats.insert(type);
      }
    }
  }
  // Integers among floats are most often masks and sign bits.
  if (!floats.empty() || signs.empty()) return floats;
  return {*signs.begin() + std::to_string(8 * access_bytes(store))};
}

/// What a register's bits may come from.
enum class Origin : uint8_t {
  integer,
  floating,
  data,      ///< A load, or a float that was rounded to an integer.
  shuffled,  ///< Such data after a shift, a mask or packing, which is how software makes a float.
};

bool has_float_type(const Instruction& instruction) {
  const std::string type = result_type(instruction);
  return !type.empty() && !is_integer(type);
}

bool has_float_operands(const Instruction& instruction) {
  return std::ranges::any_of(instruction.modifiers, [](const std::string& name) {
    return is_one_of(name, {"f16", "bf16", "f32", "f64", "f16x2", "bf16x2"});
  });
}

/// Whether the instruction reads memory that is not the kernel's parameters.
bool loads_data(const Instruction& instruction) {
  const std::vector<Operand>& address = instruction.operands[1].elements;
  return is_one_of(instruction.opcode, {"ld", "ldu", "ldmatrix", "wmma", "atom", "tex", "tld4", "suld"}) &&
         (address.empty() || address[0].symbol.kind != ptx::SymbolKind::parameter);
}

bool shuffles_bits(const Instruction& instruction) {
  return is_one_of(instruction.opcode,
                   {"shl", "shr", "shf", "and", "or", "xor", "lop3", "prmt", "bfe", "bfi"}) ||
         (instruction.opcode == "mov" && instruction.operands[1].kind == OperandKind::vector);
}

Flow<Origin> trace_origins(const ptx::Function& kernel) {
  Flow<Origin> flow(kernel.registers.size());
  const auto seed = [&](const Instruction& instruction, Origin origin) {
    for (const uint32_t reg : registers_of({instruction.operands.data(), 1})) flow.seed(reg, origin);
  };
  std::vector<const Instruction*> shuffles;
  for (const Instruction& instruction : kernel.body) {
    const std::span<const Operand> operands = instruction.operands;
    if (operands.size() < 2 || instruction.opcode == "setp") continue;
    if (has_float_type(instruction) || (instruction.opcode != "cvt" && has_float_operands(instruction))) {
      seed(instruction, Origin::floating);
      continue;
    }
    const bool rounds = has_float_operands(instruction);
    if (rounds || is_one_of(instruction.opcode, {"add", "sub", "mul", "mad", "div", "rem", "popc", "dp4a"}))
      seed(instruction, Origin::integer);
    if (rounds || loads_data(instruction)) {
      seed(instruction, Origin::data);
      continue;
    }
    const size_t sources = instruction.opcode == "shfl" ? 1 : operands.size() - 1;
    flow.connect(registers_of(operands.subspan(1, sources)), registers_of(operands.first(1)));
    if (shuffles_bits(instruction)) shuffles.push_back(&instruction);
  }
  flow.spread();
  for (const Instruction* instruction : shuffles) {
    for (const uint32_t reg : registers_of(std::span(instruction->operands).subspan(1))) {
      if (flow.of(reg).contains(Origin::data)) seed(*instruction, Origin::shuffled);
    }
  }
  flow.spread();
  return flow;
}

/// Lane by lane, since those of a vector may be the fields of a struct.
void add_kinds(const Instruction& store, const Operand& value, const Flow<Origin>& flow, StoreKinds& kinds) {
  const bool counts = store.has("add") || store.has("inc") || store.has("dec");
  const auto add = [&](const std::set<Origin>& origins) {
    if (has_float_type(store) || origins.contains(Origin::floating)) {
      kinds.floats = true;
    } else {
      const bool is_integer = origins.contains(Origin::integer) && !origins.contains(Origin::shuffled);
      (counts || is_integer ? kinds.integers : kinds.unknown) = true;
    }
  };
  const std::vector<uint32_t> lanes = registers_of({&value, 1});
  // A zero is the same in every type.
  if (lanes.empty() && (counts || value.kind == OperandKind::vector || value.value != 0)) add({});
  for (const uint32_t reg : lanes) add(flow.of(reg));
}

/// Calls `body(store, value, pointers)` for each store, with the words of the parameter block that its
/// address may come from.
template <class Body>
void for_each_store(const ptx::Function& kernel, Body body) {
  const Flow<uint32_t> pointers = trace_pointers(kernel);
  for (const Instruction& instruction : kernel.body) {
    if (!is_one_of(instruction.opcode, {"st", "red", "atom"})) continue;
    const size_t at = instruction.opcode == "atom" ? 1 : 0;
    if (instruction.operands.size() < at + 2 || instruction.operands[at].elements.empty()) continue;
    const Operand& base = instruction.operands[at].elements[0];
    if (base.kind == OperandKind::reg) body(instruction, instruction.operands[at + 1], pointers.of(base.reg));
  }
}

}  // namespace

std::map<uint32_t, StoreKinds> store_kinds(const ptx::Function& kernel) {
  const Flow<Origin> origins = trace_origins(kernel);
  bool stores_elsewhere = std::ranges::any_of(kernel.body, [](const Instruction& instruction) {
    return instruction.opcode == "call" || instruction.has("store") || instruction.has("bulk");
  });
  std::map<uint32_t, StoreKinds> found;
  for_each_store(kernel,
                 [&](const Instruction& store, const Operand& value, const std::set<uint32_t>& pointers) {
                   if (store.has("shared") || store.has("local")) return;
                   stores_elsewhere |= pointers.empty();
                   for (const uint32_t offset : pointers) add_kinds(store, value, origins, found[offset]);
                 });
  for (auto& [offset, kinds] : found) kinds.unknown |= stores_elsewhere && !kinds.floats;
  return found;
}

std::map<uint32_t, std::string> stored_types(const ptx::Function& kernel) {
  const Flow<std::string> values = trace_types(kernel);
  std::map<uint32_t, std::set<std::string>> found;
  for_each_store(kernel,
                 [&](const Instruction& store, const Operand& value, const std::set<uint32_t>& pointers) {
                   for (const uint32_t offset : pointers)
                     found[offset].merge(types_stored_by(store, value, values));
                 });
  std::map<uint32_t, std::string> types;
  for (const auto& [offset, candidates] : found) {
    if (candidates.size() == 1) types[offset] = *candidates.begin();
  }
  return types;
}

}  // namespace lockstep::module
