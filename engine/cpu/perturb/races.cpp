#include "engine/cpu/perturb/races.h"

#include <algorithm>

#include "engine/cpu/access.h"
#include "engine/cpu/perturb/observations.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::OperandKind;

/// Updates of further addresses are not remembered.
constexpr size_t most_updates = 1 << 18;
constexpr uint64_t word_size = 4;

template <class Test>
bool any_instruction(Decoder& d, Test test) {
  return std::ranges::any_of(d.linker().function(d.routine()).body, test);
}

bool is_ordered(const Instruction& instruction) {
  return std::ranges::any_of(std::array{"volatile", "relaxed", "acquire", "release", "cv"},
                             [&](const char* mode) { return instruction.has(mode); });
}

bool same_address(const Operand& one, const Operand& other) {
  if (one.value != other.value || one.elements.size() != 1 || other.elements.size() != 1) return false;
  const Operand& a = one.elements[0];
  const Operand& b = other.elements[0];
  if (a.kind != b.kind) return false;
  if (a.kind == OperandKind::reg) return a.reg == b.reg;
  return a.kind == OperandKind::symbol && a.symbol.kind == b.symbol.kind && a.symbol.index == b.symbol.index;
}

bool names(const Operand& operand, uint32_t reg) {
  return (operand.kind == OperandKind::reg && operand.reg == reg) ||
         std::ranges::any_of(operand.elements, [&](const Operand& part) { return names(part, reg); });
}

/// Compilers write `atom` even where `red` would do.
bool is_result_used(Decoder& d) {
  const Operand& result = d.instruction().operands.at(0);
  return result.kind == OperandKind::reg && any_instruction(d, [&](const Instruction& other) {
           return &other != &d.instruction() &&
                  std::ranges::any_of(other.operands, [&](const Operand& o) { return names(o, result.reg); });
         });
}

bool may_reach(const Op& op, Space space) {
  return static_cast<Space>(op.mode) == space || static_cast<Space>(op.mode) == Space::generic;
}

/// Calls `body(lane, address)` for each active lane whose access is to `space`.
template <class Body>
void for_each_access(Warp& warp, const Op& op, Space space, Body body) {
  const bool is_generic = static_cast<Space>(op.mode) == Space::generic;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint64_t address = warp.wide(op.sources[0])[lane] + op.immediate;
    if (is_generic && space_at(address) != space) return;
    body(lane, space == Space::shared ? address % window::size : address);
  });
}

uint32_t number_of(const Warp& warp) {
  return warp.first_thread() / warp_size;
}

}  // namespace

template <void (Races::*Body)(Warp&, const Op&)>
void Races::run(Warp& warp, const Op& op) {
  Races& races = warp.grid().observations.races();
  const std::lock_guard lock(races.mutex_);
  (races.*Body)(warp, op);
}

Races::BlockState& Races::state_of(Warp& warp) {
  BlockState& state = blocks_[&warp.block()];
  if (state.number != warp.block().number()) state = {.number = warp.block().number()};
  return state;
}

void Races::begin_launch() {
  blocks_.clear();
  updates_.clear();
}

void Races::begin_phase(Warp& warp) {
  const std::lock_guard lock(mutex_);
  WarpState& state = state_of(warp).warps[number_of(warp)];
  state = {.has_started = true, .informed = state.has_started ? ++clock_ : 0};
}

/// Blocks may all store the same value, as when they raise a flag.
template <class Word>
void Races::update_global(Warp& warp, const Op& op) {
  const BlockState& block = state_of(warp);
  for_each_access(warp, op, Space::global, [&](uint32_t lane, uint64_t address) {
    // The heap gives one address to block after block.
    if (address - Heap::addresses.start < Heap::addresses.size) return;
    Store now{block.number, ++clock_};
    for (uint32_t i = 1; i <= op.count; ++i)
      now.value = now.value * 0x9e37'79b9'7f4a'7c15 + warp.file<Word>(op.sources[i])[lane];
    const auto found = updates_.find(address);
    if (found == updates_.end()) {
      if (updates_.size() < most_updates) updates_.emplace(address, now);
      return;
    }
    const Store last = std::exchange(found->second, now);
    if (last.author != now.author && last.value != now.value && last.time > block.informed)
      warp.fault(lane, fmt::format("two blocks update global address {:#x} without an atomic", address));
  });
}

/// Op::count is the size in bytes.
void Races::store_shared(Warp& warp, const Op& op) {
  BlockState& block = state_of(warp);
  if (block.warps[number_of(warp)].is_signalled) return;  // It may be releasing a lock.
  for_each_access(warp, op, Space::shared, [&](uint32_t, uint64_t address) {
    for (uint64_t at = 0; at < op.count; at += word_size)
      block.shared[(address + at) / word_size] = {number_of(warp), ++clock_};
  });
}

/// Atomics wait for the other warps (see Warp::hold), so a store that races with one comes first.
void Races::check_atomic(Warp& warp, const Op& op) {
  const BlockState& block = state_of(warp);
  for_each_access(warp, op, Space::shared, [&](uint32_t lane, uint64_t address) {
    const auto found = block.shared.find(address / word_size);
    if (found != block.shared.end() && found->second.author != number_of(warp) &&
        found->second.time > block.warps[number_of(warp)].informed) {
      warp.fault(lane, fmt::format("no barrier lies between another warp's store to shared address {:#x} and "
                                   "an atomic on it",
                                   address));
    }
  });
}

/// Op::count is 1 if the signal may come from another block.
void Races::signal(Warp& warp, const Op& op) {
  BlockState& block = state_of(warp);
  block.warps[number_of(warp)] = {.has_started = true, .is_signalled = true, .informed = ++clock_};
  if (op.count == 1) block.informed = clock_;
}

void Races::watch_store(Decoder& d, Op store, Type type) {
  if (!are_sought(d.linker().conditions()) || !d.is("st")) return;
  const auto loads_it = [&](const Instruction& other) {
    return other.opcode == "ld" && other.operands.size() > 1 &&
           same_address(other.operands[1], d.instruction().operands[0]);
  };
  if (may_reach(store, Space::global) && any_instruction(d, loads_it)) {
    store.run = type.wide() ? run<&Races::update_global<uint64_t>> : run<&Races::update_global<uint32_t>>;
    d.emit(store);
  }
  const auto may_meet_it = [](const Instruction& other) {
    return (other.opcode == "atom" || other.opcode == "red") && !other.has("global");
  };
  // A narrower store may lie beside a narrow atomic.
  if (may_reach(store, Space::shared) && store.count * type.bytes >= word_size &&
      !is_ordered(d.instruction()) && any_instruction(d, may_meet_it)) {
    store.run = run<&Races::store_shared>;
    store.count *= type.bytes;
    d.emit(store);
  }
}

void Races::watch_atomic(Decoder& d, Op atomic) {
  if (!are_sought(d.linker().conditions()) || !may_reach(atomic, Space::shared)) return;
  atomic.run = run<&Races::check_atomic>;
  d.emit(atomic);
}

void Races::watch_signals(Decoder& d) {
  if (!are_sought(d.linker().conditions())) return;
  const Instruction& instruction = d.instruction();
  if (d.is("membar") || d.is("fence") || d.is("mbarrier") || (d.is("ld") && is_ordered(instruction)) ||
      (d.is("atom") && is_result_used(d))) {
    const bool is_inside = instruction.has("shared") || instruction.has("shared::cta");
    d.emit(Op{.run = run<&Races::signal>, .count = is_inside ? 0U : 1U});
  }
}

}  // namespace lockstep::engine::cpu
