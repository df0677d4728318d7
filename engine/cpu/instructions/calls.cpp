// Calls, returns and the stack.

#include "engine/cpu/instructions/calls.h"

#include <algorithm>

#include "engine/cpu/access.h"
#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

using ptx::OperandKind;

/// Moves Op::count bytes between a slot and the offset Op::immediate in the frame of routine Op::mode.
template <class T, bool ToFrame>
void run_transfer(Warp& warp, const Op& op) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    T& word = warp.file<T>(op.sources[0])[lane];
    uint8_t* bytes = warp.frame(op.mode, lane) + op.immediate;
    if constexpr (ToFrame) {
      std::memcpy(bytes, &word, op.count);
    } else {
      word = 0;
      std::memcpy(&word, bytes, op.count);
    }
  });
}

template <bool ToFrame>
void transfer(Decoder& d, Value value, FrameSpan span) {
  if (span.size > (value.wide ? 8 : 4)) d.refuse("a register does not suit its parameter");
  d.emit(Op{.run = value.wide ? run_transfer<uint64_t, ToFrame> : run_transfer<uint32_t, ToFrame>,
            .sources = {value.slot},
            .immediate = span.offset,
            .mode = d.routine(),
            .count = span.size});
}

/// A predicate travels as one byte.
void load_register(Decoder& d, const ptx::Operand& target, FrameSpan span) {
  const Type type = d.type_of(target).value_or(types::b32);
  Value value = d.temporary(type.wide());
  transfer<false>(d, value, span);
  if (type == types::pred) value = d.apply([](uint32_t byte) { return byte != 0; }, value);
  d.write(target, value, type);
}

/// Calls `body` with each register that `variables` declare, and its place among `spans`.
template <class Body>
void for_each_register(const std::vector<ptx::Variable>& variables, const std::vector<FrameSpan>& spans,
                       Body body) {
  for (size_t i = 0; i < spans.size(); ++i) {
    const ptx::Variable& variable = variables[i];
    const uint32_t size = variable.type.bytes;
    for (uint32_t part = 0; variable.space == ptx::Space::reg && part < variable.size / size; ++part) {
      body(ptx::Operand{.kind = OperandKind::reg, .reg = variable.reg + part},
           FrameSpan{spans[i].offset + part * size, size});
    }
  }
}

void leave(Decoder& d) {
  d.take("uni");
  if (d.is("exit") || d.routine() == 0) {
    d.emit([](Warp& warp, const Op&) { warp.exit(); });
    return;
  }
  for_each_register(d.linker().function(d.routine()).results,
                    d.linker().program().routines[d.routine()].results,
                    [&](const ptx::Operand& reg, FrameSpan span) {
                      transfer<true>(d, d.read(reg, d.type_of(reg).value_or(types::b32)), span);
                    });
  d.emit([](Warp& warp, const Op&) { warp.return_from_call(); });
}

/// The list at operand `next`, if there is one.
std::span<const ptx::Operand> take_list(Decoder& d, size_t& next) {
  if (next == d.operand_count() || d.operand(next).kind != OperandKind::list) return {};
  return d.operand(next++).elements;
}

/// Where a .param variable lies in the frame; nothing for any other operand.
std::optional<FrameSpan> span_of(Decoder& d, const ptx::Operand& operand) {
  if (operand.kind != OperandKind::symbol || operand.symbol.kind != ptx::SymbolKind::variable)
    return std::nullopt;
  const ptx::Variable& variable = d.linker().function(d.routine()).variables[operand.symbol.index];
  if (variable.space != ptx::Space::param || operand.value != 0) return std::nullopt;
  const uint64_t offset = d.linker().locate(d.routine(), operand.symbol).offset;
  return FrameSpan{static_cast<uint32_t>(offset), static_cast<uint32_t>(variable.size)};
}

std::span<const ptx::Operand> parts_of(const ptx::Operand& operand) {
  return operand.kind == OperandKind::vector ? std::span(operand.elements) : std::span(&operand, 1);
}

/// Gives an argument that is no .param variable a place. A constant takes the type that is `declared`.
FrameSpan pass_value(Decoder& d, const ptx::Operand& argument, const ptx::Variable* declared) {
  const auto parts = parts_of(argument);
  std::optional<Type> type = parts.empty() ? std::nullopt : d.type_of(parts[0]);
  if (!type && declared != nullptr && declared->type.bytes <= 8)
    type = Type{declared->type.kind == ptx::TypeKind::floating ? Type::floating : Type::bits,
                declared->type.bytes};
  if (!type) d.refuse("an argument does not suit the function");
  const FrameSpan span = d.linker().extend_frame(d.routine(), type->bytes * parts.size());
  for (uint32_t i = 0; i < parts.size(); ++i)
    transfer<true>(d, d.read(parts[i], *type), {span.offset + i * type->bytes, type->bytes});
  return span;
}

FrameSpan place_result(Decoder& d, const ptx::Operand& result) {
  if (const auto span = span_of(d, result)) return *span;
  const auto parts = parts_of(result);
  const std::optional<Type> type = parts.empty() ? std::nullopt : d.type_of(parts[0]);
  if (!type) d.refuse("a result must be a register or a .param variable");
  return d.linker().extend_frame(d.routine(), type->bytes * parts.size());
}

void receive_result(Decoder& d, const ptx::Operand& result, FrameSpan span) {
  if (span_of(d, result)) return;
  const auto parts = parts_of(result);
  const uint32_t size = span.size / parts.size();
  for (uint32_t i = 0; i < parts.size(); ++i) load_register(d, parts[i], {span.offset + i * size, size});
}

bool same_sizes(const std::vector<FrameSpan>& one, const std::vector<FrameSpan>& other) {
  return std::ranges::equal(one, other, {}, &FrameSpan::size, &FrameSpan::size);
}

/// Refuses an unknown function only when it is reached.
void call_undefined(Decoder& d, const std::string& name, const CallSite& site) {
  Program& program = d.linker().program();
  if (const Handler run = find_system_call(name, site)) {
    d.emit(Op{.run = run, .immediate = program.calls.size(), .mode = static_cast<uint32_t>(Space::generic)});
    return;
  }
  const Handler refuse = [](Warp& warp, const Op& op) {
    warp.refuse(warp.grid().program.messages[op.immediate]);
  };
  d.emit(refuse).immediate = program.messages.size();
  program.messages.push_back(fmt::format("it calls {}, which the module does not define", name));
}

void call(Decoder& d) {
  d.take("uni");
  Linker& linker = d.linker();
  Program& program = linker.program();
  const std::vector<ptx::Function>& functions = linker.module().tree().functions;
  size_t next = 0;
  const auto results = take_list(d, next);
  const ptx::Operand& callee = d.operand(next++);
  const auto arguments = take_list(d, next);
  const bool direct = callee.kind == OperandKind::symbol && callee.symbol.kind == ptx::SymbolKind::function;
  if (!direct) d.operand(next);  // The possible targets, which the linker reads.
  const std::vector<uint32_t> callees = linker.callees(linker.function(d.routine()), d.instruction());
  const ptx::Function* model = direct            ? &functions[callee.symbol.index]
                               : callees.empty() ? nullptr
                                                 : &functions[callees[0]];

  CallSite site{d.routine()};
  for (const ptx::Operand& result : results) site.results.push_back(place_result(d, result));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::optional<FrameSpan> span = span_of(d, arguments[i]);
    const bool declared = model != nullptr && i < model->parameters.size();
    site.arguments.push_back(span ? *span
                                  : pass_value(d, arguments[i], declared ? &model->parameters[i] : nullptr));
  }
  for (const uint32_t function : callees) {
    const Routine& routine = program.routines[linker.routine_of(function)];
    if (same_sizes(site.arguments, routine.parameters) && same_sizes(site.results, routine.results)) {
      site.callees[linker.module().address_of({ptx::SymbolKind::function, function})] =
          linker.routine_of(function);
    }
  }
  if (direct && !model->defined) {
    call_undefined(d, model->name, site);
  } else {
    if (direct && site.callees.empty()) d.refuse("its arguments do not suit the function");
    const Handler run = [](Warp& warp, const Op& op) {
      warp.call(warp.grid().program.calls[op.immediate], op.sources[0]);
    };
    d.emit(run, {d.read(callee, types::u64)}).immediate = program.calls.size();
  }
  for (size_t i = 0; i < results.size(); ++i) receive_result(d, results[i], site.results[i]);
  program.calls.push_back(std::move(site));
}

/// Op::mode is the routine, and Op::immediate the alignment.
void run_allocation(Warp& warp, const Op& op) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint64_t start = round_up(warp.local_memory(lane).size(), op.immediate);
    warp.resize_stack(lane, op.mode, start + std::min<uint64_t>(warp.wide(op.sources[0])[lane], UINT32_MAX));
    warp.wide(op.results[0])[lane] = start;
  });
}

/// stacksave is an allocation of nothing.
void allocate_on_stack(Decoder& d) {
  const Type type = d.take_type({types::u32, types::u64});
  uint64_t alignment = d.is("alloca") ? 8 : 1;
  if (d.is("alloca") && d.operand_count() == 3) {
    alignment = d.operand(2).value;
    if (d.operand(2).kind != OperandKind::integer || !std::has_single_bit(alignment) || alignment > 1 << 23)
      d.refuse("its alignment must be a power of two");
  }
  const Value size = d.is("alloca") ? d.resize(d.read(1, type), true) : d.constant(0, true);
  const Value start = d.temporary(true);
  d.emit(Op{.run = run_allocation,
            .results = {start.slot},
            .sources = {size.slot},
            .immediate = alignment,
            .mode = d.routine()});
  d.write(d.resize(start, type.wide()), type);
}

void restore_stack(Decoder& d) {
  const Handler run = [](Warp& warp, const Op& op) {
    for_each_lane(warp.active(),
                  [&](uint32_t lane) { warp.resize_stack(lane, op.mode, warp.wide(op.sources[0])[lane]); });
  };
  d.emit(run, {d.resize(d.read(0, d.take_type({types::u32, types::u64})), true)}).mode = d.routine();
}

}  // namespace

void receive_parameters(Decoder& d) {
  for_each_register(d.linker().function(d.routine()).parameters,
                    d.linker().program().routines[d.routine()].parameters,
                    [&](const ptx::Operand& reg, FrameSpan span) { load_register(d, reg, span); });
}

constinit const Definitions call_instructions = {{{"call"}, call},
                                                 {{"ret", "exit"}, leave},
                                                 {{"alloca", "stacksave"}, allocate_on_stack},
                                                 {{"stackrestore"}, restore_stack}};

}  // namespace lockstep::engine::cpu
