#include "engine/cpu/perturb/origins.h"

#include "engine/cpu/observe/hooks.h"
#include "engine/cpu/perturb/observations.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

bool may_be_pointer(uint64_t value) {
  return value >> 32 != 0 && value >> 56 == 0;
}

/// `home` caches the region that `origin` points into. Returns whether there is one.
bool find_home(const Grid& grid, uint64_t origin, Region& home) {
  if (home.holds(origin, 1)) return true;
  const Region found = grid.memory.find(origin);
  if (found.storage == nullptr || !found.holds(origin, 0)) return false;
  home = found;
  grid.observations.note_pointer_to(home.storage->id());
  return true;
}

/// The sources are the base of an address and its origin. Op::count is 1 before a write.
void run_check(Warp& warp, const Op& op) {
  const Lanes<uint64_t>& bases = warp.wide(op.sources[0]);
  const Lanes<uint64_t>& origins = warp.wide(op.sources[1]);
  Region& home = warp.block().recent_region(op);
  LaneMask doubtful = 0;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const uint64_t furthest = std::max(origins[lane] - home.start, bases[lane] + op.immediate - home.start);
    doubtful |= furthest >= home.size && origins[lane] != 0 ? lane_bits[lane] : 0;
  }
  const Grid& grid = warp.grid();
  for_each_lane(doubtful & warp.active(), [&](uint32_t lane) {
    const uint64_t address = bases[lane] + op.immediate;
    if (!find_home(grid, origins[lane], home) || home.holds(address, 1)) return;
    const Region into = grid.memory.find(address);
    if (!into.holds(address, 1)) return;  // The access itself faults.
    report_fault(grid, warp.block().index(), warp.first_thread() + lane);
    const uint64_t offset = address - into.start;
    grid.observations.add_overrun({home.storage->id(), into.storage->id(), op.count == 1, offset, offset,
                                   origins[lane] == into.start + into.size},
                                  [&] { return warp.place_of(lane); });
  });
}

/// A pointer that is stored while it lies outside its resource says nothing when it is loaded again. The
/// sources are the value and its origin.
void run_note_stored(Warp& warp, const Op& op) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint64_t value = warp.wide(op.sources[0])[lane];
    const uint64_t origin = warp.wide(op.sources[1])[lane];
    if (origin == value || !may_be_pointer(origin)) return;
    const Region home = warp.grid().memory.find(origin);
    if (home.holds(origin, 0) && !home.holds(value, 1)) warp.block().stray_pointers().insert(value);
  });
}

void run_loaded(Warp& warp, const Op& op) {
  Lanes<uint64_t> origins = warp.wide(op.sources[0]);
  for (uint64_t& origin : origins) origin = may_be_pointer(origin) ? origin : 0;
  if (const std::set<uint64_t>& strays = warp.block().stray_pointers(); !strays.empty()) {
    for (uint64_t& origin : origins) origin = strays.contains(origin) ? 0 : origin;
  }
  warp.commit(op.results[0], origins);
}

std::span<const ptx::Operand> parts_of(const ptx::Operand& operand) {
  const bool is_compound = operand.kind == OperandKind::vector || operand.kind == OperandKind::list;
  return is_compound ? std::span(operand.elements) : std::span(&operand, 1);
}

/// The operand through which the instruction surely reaches memory that may be global; null if none.
const ptx::Operand* global_address(const ptx::Instruction& instruction) {
  const std::vector<ptx::Operand>& operands = instruction.operands;
  const std::string& opcode = instruction.opcode;
  if (operands.size() < 2) return nullptr;
  if (instruction.has("bulk"))
    return instruction.has("prefetch") ? nullptr : &operands[instruction.has("bulk_group") ? 0 : 1];
  // With a fourth operand, a copy may read nothing.
  if (opcode == "cp")
    return operands.size() < 4 || (operands[3].kind == OperandKind::integer && operands[3].value != 0)
               ? &operands[1]
               : nullptr;
  for (const char* space : {"shared", "shared::cta", "shared::cluster", "local", "param"}) {
    if (instruction.has(space)) return nullptr;
  }
  if (opcode == "wmma") return &operands[instruction.has("store") ? 0 : 1];
  if (opcode == "st" || opcode == "red") return operands.data();
  return opcode == "ld" || opcode == "ldu" || opcode == "atom" ? &operands[1] : nullptr;
}

}  // namespace

std::optional<Value> Origins::value_of(const ptx::Operand& operand) const {
  if (operand.kind != OperandKind::reg) return std::nullopt;
  const ptx::Type type = d_.linker().function(d_.routine()).registers[operand.reg].type;
  if (type.bytes != 8 || type.kind == ptx::TypeKind::floating) return std::nullopt;
  return d_.linker().register_of(d_.routine(), operand.reg);
}

Value Origins::origin_of(const ptx::Operand& operand) {
  if (operand.kind == OperandKind::symbol && operand.symbol.kind == ptx::SymbolKind::module_variable) {
    const uint64_t address = d_.linker().locate(d_.routine(), operand.symbol).offset;
    return d_.constant(may_be_pointer(address) ? address : 0, true);
  }
  if (!value_of(operand)) return d_.constant(0, true);
  const auto [entry, is_new] = origins_.try_emplace(operand.reg);
  if (is_new) entry->second = d_.hidden_register(true);
  return entry->second;
}

void Origins::before_instruction() {
  const ptx::Instruction& instruction = d_.instruction();
  const ptx::Operand* address = global_address(instruction);
  if (address != nullptr && address->kind == OperandKind::address && !address->elements.empty()) {
    if (const std::optional<Value> base = value_of(address->elements[0])) {
      const bool writes = address == instruction.operands.data() || d_.is("atom");
      d_.emit(Op{.run = vectorized<run_check>(),
                 .sources = {base->slot, origin_of(address->elements[0]).slot},
                 .immediate = address->value,
                 .count = writes ? 1U : 0U});
    }
  }
  if (!d_.is("st") || instruction.operands.size() < 2) return;
  for (const ptx::Operand& stored : parts_of(instruction.operands[1])) {
    if (const std::optional<Value> value = value_of(stored))
      d_.emit(run_note_stored, {*value, origin_of(stored)});
  }
}

Value Origins::derive(Value result) {
  const std::vector<ptx::Operand>& operands = d_.instruction().operands;
  const auto source = [&](size_t index) { return origin_of(operands.at(index)); };
  if (d_.is("ld") || d_.is("ldu") || d_.is("atom")) {
    const Value origin = d_.temporary(true);
    d_.emit(Op{.run = vectorized<run_loaded>(), .results = {origin.slot}, .sources = {result.slot}});
    return origin;
  }
  if (d_.is("mov") || d_.is("cvta")) return source(1);
  if (d_.is("mad") || d_.is("mul") || d_.is("div") || d_.is("shl") || d_.is("shr")) {
    // A scaled distance between two resources may lead anywhere, so its origin is one that lies in none.
    const auto scaled = [](uint64_t a, uint64_t b, uint64_t added) {
      return (a + b) * 0x9e37'79b9'7f4a'7c15 + added;
    };
    return d_.apply(scaled, source(1), source(2), d_.is("mad") ? source(3) : d_.constant(0, true));
  }
  if (d_.is("add") || d_.is("or"))
    return d_.apply([](uint64_t a, uint64_t b) { return a + b; }, source(1), source(2));
  if (d_.is("sub")) return d_.apply([](uint64_t a, uint64_t b) { return a - b; }, source(1), source(2));
  if (d_.is("neg") || d_.is("not")) return d_.apply([](uint64_t a) { return -a; }, source(1));
  if (d_.is("and")) {
    const auto aligned = [](uint64_t value, uint64_t a, uint64_t b) {
      return may_be_pointer(value) ? a + b : 0;
    };
    return d_.apply(aligned, result, source(1), source(2));
  }
  if (d_.is("selp")) {
    const auto select = [](uint64_t a, uint64_t b, uint32_t first) { return first != 0 ? a : b; };
    return d_.apply(select, source(1), source(2), d_.read(operands.at(3), types::pred));
  }
  return d_.constant(0, true);
}

void Origins::after_instruction() {
  if (d_.instruction().operands.empty()) return;
  for (const ptx::Operand& target : parts_of(d_.instruction().operands[0])) {
    if (const std::optional<Value> result = value_of(target)) d_.keep(derive(*result), origin_of(target));
  }
}

}  // namespace lockstep::engine::cpu
