// Branches, and instructions that change nothing.

#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

constexpr size_t branch_target_limit = 1 << 16;

void jump_to_label(Decoder& d, const ptx::Symbol& label) {
  if (label.kind != ptx::SymbolKind::label) d.refuse("its target must be a label");
  d.jump_to(d.linker().function(d.routine()).labels[label.index].instruction);
}

void branch(Decoder& d) {
  d.take("uni");
  const ptx::Operand& target = d.operand(0);
  if (target.kind != OperandKind::symbol || target.value != 0) d.refuse("its target must be a label");
  jump_to_label(d, target.symbol);
}

/// Op::count jumps follow, of which each lane takes one.
void run_indexed_branch(Warp& warp, const Op& op) {
  const auto table = static_cast<uint32_t>(&op - warp.grid().program.ops.data()) + 1;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint32_t index = warp.narrow(op.sources[0])[lane];
    if (index >= op.count) warp.fault(lane, fmt::format("branches to target {} of {}", index, op.count));
    warp.jump(lane_bits[lane], table + index);
  });
}

void indexed_branch(Decoder& d) {
  d.take("uni");
  d.require_one_of({"idx"});
  const ptx::Operand& list = d.operand(1);
  if (list.kind != OperandKind::symbol || list.symbol.kind != ptx::SymbolKind::targets)
    d.refuse("it needs a list of targets");
  const std::vector<ptx::Symbol>& labels =
      d.linker().function(d.routine()).targets[list.symbol.index].symbols;
  if (labels.size() > branch_target_limit) d.refuse("it has too many targets");
  d.emit(run_indexed_branch, {d.read(0, types::u32)}).count = labels.size();
  for (const ptx::Symbol& label : labels) jump_to_label(d, label);
}

void trap(Decoder& d) {
  d.emit([](Warp& warp, const Op&) { warp.fault(std::countr_zero(warp.active()), "trap"); });
}

void breakpoint(Decoder& d) {
  d.emit([](Warp& warp, const Op&) { warp.fault(std::countr_zero(warp.active()), "breakpoint"); });
}

/// Any time up to twice the one asked for is allowed, zero included.
void sleep(Decoder& d) {
  d.read(0, d.take_type({types::u32}));
}

void profiler_event(Decoder& d) {
  d.take("mask");
  d.read(0, types::u32);
}

/// Threads here have all the registers that they name.
void set_register_count(Decoder& d) {
  d.require_one_of({"inc", "dec"});
  d.require_one_of({"sync"});
  d.take("aligned");
  d.read(0, d.take_type({types::u32}));
}

/// A launch ends before the next begins.
void control_dependent_grids(Decoder& d) {
  d.require_one_of({"wait", "launch_dependents"});
}

}  // namespace

constinit const Definitions control_instructions = {
    {{"bra"}, branch},
    {{"brx"}, indexed_branch},
    {{"trap"}, trap},
    {{"brkpt"}, breakpoint},
    {{"nanosleep"}, sleep},
    {{"pmevent"}, profiler_event},
    {{"setmaxnreg"}, set_register_count},
    {{"griddepcontrol"}, control_dependent_grids},
};

}  // namespace lockstep::engine::cpu
