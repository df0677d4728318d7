// Branches, calls and barriers.

#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

constexpr uint32_t barrier_count = 16;

void branch(Decoder& d) {
  d.take("uni");
  d.emit([](Warp& warp, const Op& op) { warp.jump(static_cast<uint32_t>(op.immediate)); });
  d.aim_at(d.operand(0));
}

void leave(Decoder& d) {
  d.take("uni");
  if (d.is("exit") || d.routine() == 0) {
    d.emit([](Warp& warp, const Op&) { warp.exit(); });
  } else {
    d.emit([](Warp& warp, const Op&) { warp.return_from_call(); });
  }
}

void trap(Decoder& d) {
  d.emit([](Warp& warp, const Op&) { warp.fault(std::countr_zero(warp.active()), "trap"); });
}

/// The list of .param variables at operand `next`, if there is one.
std::vector<FrameSpan> take_list(Decoder& d, size_t& next) {
  std::vector<FrameSpan> spans;
  if (next == d.operand_count() || d.operand(next).kind != OperandKind::list) return spans;
  for (const ptx::Operand& element : d.operand(next++).elements) {
    const bool is_variable =
        element.kind == OperandKind::symbol && element.symbol.kind == ptx::SymbolKind::variable;
    const ptx::Variable* variable =
        is_variable ? &d.linker().function(d.routine()).variables[element.symbol.index] : nullptr;
    if (variable == nullptr || variable->space != ptx::Space::param || element.value != 0) {
      d.refuse("arguments and results must be .param variables");
    }
    const uint64_t offset = d.linker().locate(d.routine(), element.symbol).offset;
    spans.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(variable->size)});
  }
  return spans;
}

bool same_sizes(const std::vector<FrameSpan>& one, const std::vector<FrameSpan>& other) {
  return std::ranges::equal(one, other, {}, &FrameSpan::size, &FrameSpan::size);
}

/// Refuses only when it is reached, so that an assertion which holds does not stop a kernel.
void call_undefined(Decoder& d, const std::string& name) {
  Program& program = d.linker().program();
  d.emit([](Warp& warp, const Op& op) {
     throw Unsupported(warp.grid().program.messages[op.immediate]);
   }).immediate = program.messages.size();
  program.messages.push_back(
      fmt::format("kernel {}: PTX line {}: it calls {}, which the module does not define", program.name,
                  d.instruction().line, name));
}

void call(Decoder& d) {
  d.take("uni");
  Linker& linker = d.linker();
  Program& program = linker.program();
  CallSite site{d.routine()};
  size_t next = 0;
  site.results = take_list(d, next);
  const ptx::Operand& callee = d.operand(next++);
  site.arguments = take_list(d, next);

  const bool direct = callee.kind == OperandKind::symbol && callee.symbol.kind == ptx::SymbolKind::function;
  if (direct) {
    const ptx::Function& function = linker.module().tree().functions[callee.symbol.index];
    if (!function.defined) return call_undefined(d, function.name);
  } else {
    d.operand(next);  // The possible targets, which the linker has read.
  }
  for (const uint32_t function : linker.callees(linker.function(d.routine()), d.instruction())) {
    const Routine& routine = program.routines[linker.routine_of(function)];
    if (same_sizes(site.arguments, routine.parameters) && same_sizes(site.results, routine.results)) {
      site.callees[linker.module().address_of({ptx::SymbolKind::function, function})] =
          linker.routine_of(function);
    }
  }
  if (direct && site.callees.empty()) d.refuse("its arguments do not suit the function");
  const Handler run = [](Warp& warp, const Op& op) {
    warp.call(warp.grid().program.calls[op.immediate], op.sources[0]);
  };
  d.emit(run, {d.read(callee, types::u64)}).immediate = program.calls.size();
  program.calls.push_back(std::move(site));
}

void barrier(Decoder& d) {
  d.take("cta");
  d.take("aligned");
  d.require_one_of({"sync"});
  if (d.take("warp")) {
    d.emit([](Warp& warp, const Op& op) { warp.converge(op.sources[0], true); }, {d.read(0, types::b32)});
    return;
  }
  const Handler run = [](Warp& warp, const Op& op) {
    const uint32_t lane = std::countr_zero(warp.active());
    const uint32_t number = warp.narrow(op.sources[0])[lane];
    if (number >= barrier_count) warp.fault(lane, fmt::format("there is no barrier {}", number));
    warp.wait_at_barrier(number);
  };
  d.emit(run, {d.read(0, types::u32)});
}

/// Any time up to twice the one asked for is allowed, zero included.
void sleep(Decoder& d) {
  d.read(0, d.take_type({types::u32}));
}

constexpr NamedDefinition definitions[] = {
    {"bra", branch}, {"ret", leave},   {"exit", leave},      {"trap", trap},
    {"call", call},  {"bar", barrier}, {"barrier", barrier}, {"nanosleep", sleep},
};

}  // namespace

Definitions control_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
