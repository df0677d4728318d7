#include "tools/explain/recorder.h"

#include <utility>

#include "engine/engine.h"

namespace lockstep::explainer {
namespace {

using engine::Observer;
using ptx::OperandKind;
using ptx::SymbolKind;

template <class Body>
void for_each_lane(uint32_t mask, Body body) {
  for (; mask != 0; mask &= mask - 1) body(static_cast<uint32_t>(std::countr_zero(mask)));
}

/// The lane whose value a shuffle gives to `lane`.
uint32_t shuffled_lane(const Statement& shuffle, const Observer::Lanes& lanes, uint32_t lane) {
  const auto operand = [&](size_t nth) {
    const ptx::Operand& given = shuffle.instruction->operands.at(nth);
    return static_cast<int>((given.kind == OperandKind::reg ? lanes.read(given.reg, lane) : given.value) &
                            0x1f1f);
  };
  const int own = static_cast<int>(lane);
  const int offset = operand(2) & 31;
  const int segment = operand(3) >> 8;
  const int bound = (own & segment) | (operand(3) & 31 & ~segment);
  const int from = shuffle.has("up")     ? own - offset
                   : shuffle.has("down") ? own + offset
                   : shuffle.has("bfly") ? own ^ offset
                                         : (own & segment) | (offset & ~segment);
  return (shuffle.has("up") ? from >= bound : from <= bound) ? from : own;
}

/// The operand by which a load or store names a .param variable of a call or of a function; null if none
/// does.
const ptx::Operand* call_parameter_of(const Statement& statement) {
  if (!statement.has_address || !statement.has("param")) return nullptr;
  const ptx::Operand& address = statement.instruction->operands.at(statement.is("st") ? 0 : 1);
  const ptx::Operand& base = address.elements.at(0);
  const bool is_kernels = statement.function->is_kernel && base.symbol.kind == SymbolKind::parameter;
  return base.kind == OperandKind::symbol && !is_kernels ? &address : nullptr;
}

/// Copies the writers of one .param variable to another.
template <class Map>
void copy_parameter(const Map& from, ptx::Symbol source, Map& to, ptx::Symbol target) {
  to.erase(to.lower_bound({target.kind, target.index, 0}),
           to.upper_bound({target.kind, target.index, UINT64_MAX}));
  const auto end = from.upper_bound({source.kind, source.index, UINT64_MAX});
  for (auto entry = from.lower_bound({source.kind, source.index, 0}); entry != end; ++entry)
    to[{target.kind, target.index, std::get<2>(entry->first)}] = entry->second;
}

uint64_t digest_of(const Observer::Access& access) {
  uint64_t digest = 0;
  for (uint32_t at = 0; at < access.size; ++at) digest = digest * 0x9e37'79b9'7f4a'7c15 + access.bytes[at];
  return digest;
}

}  // namespace

bool Recorder::is_in_scope(uint64_t thread) const {
  return std::ranges::any_of(scope_, [&](const Threads& part) { return part.contains(thread); });
}

bool Recorder::needs_block(uint64_t block) const {
  return std::ranges::any_of(scope_, [&](const Threads& part) {
    return log_.phase.block_of(part.first) <= block && block <= log_.phase.block_of(part.end() - 1);
  });
}

void Recorder::access(uint64_t thread, const Observer::Access& access) {
  if (!is_in_scope(thread)) return;
  std::vector<Observer::Access>& accesses = threads_[thread].accesses;
  if (accesses.empty() || accesses.back().bytes != access.bytes || accesses.back().writes != access.writes)
    accesses.push_back(access);
}

void Recorder::fault(uint64_t thread) {
  if (!is_in_scope(thread)) return;
  Thread& state = threads_[thread];
  faulted_ = state.statement ? add_event(thread, state, {}) : state.last;
  throw engine::Fault("a recorded thread has faulted");
}

void Recorder::enter(Frame& frame, const ptx::Function& function) {
  frame.function = &function;
  frame.registers.assign(function.registers.size(), no_event);
  if (function.is_kernel) register_entries_ += 8 + function.registers.size() / 4;
  for (uint32_t nth = 0; nth < function.parameters.size(); ++nth) {
    const ptx::Variable& formal = function.parameters[nth];
    if (formal.space != ptx::Space::reg) continue;
    const auto argument = frame.parameters.find({SymbolKind::parameter, nth, 0});
    frame.registers[formal.reg] = argument != frame.parameters.end() ? argument->second : frame.call;
  }
}

void Recorder::before(Observer::Lanes& lanes) {
  uint32_t mask = 0;
  for_each_lane(lanes.mask,
                [&](uint32_t lane) { mask |= is_in_scope(lanes.first_thread + lane) ? 1U << lane : 0; });
  if (mask == 0) return;
  if (is_full()) throw engine::Fault("the log is full");
  const uint32_t index = log_.listing->find(lanes.function, lanes.instruction, lanes.line);
  const Statement& statement = log_.listing->statements()[index];
  const bool is_shuffle = statement.is("shfl");
  const std::optional<ptx::Guard>& guard = statement.instruction->guard;
  for_each_lane(mask, [&](uint32_t lane) {
    Thread& thread = threads_[lanes.first_thread + lane];
    Frame& frame = thread.frames.back();
    if (frame.function != statement.function) enter(frame, *statement.function);
    thread.statement = index;
    thread.inputs.clear();
    thread.accesses.clear();
    for (const Use& use : statement.inputs)
      thread.inputs.push_back({use.cut(lanes.read(use.reg, lane)), frame.registers[use.reg]});
    thread.ran = !guard || (thread.inputs[0].bits != 0) != guard->negated;
    thread.from_lane = is_shuffle ? shuffled_lane(statement, lanes, lane) : lane;
  });
  if (statement.is_control) finish(lanes, mask);
}

void Recorder::after(Observer::Lanes& lanes) {
  uint32_t mask = 0;
  for_each_lane(lanes.mask,
                [&](uint32_t lane) { mask |= is_in_scope(lanes.first_thread + lane) ? 1U << lane : 0; });
  if (mask == 0) return;
  const uint32_t index = log_.listing->find(lanes.function, lanes.instruction, lanes.line);
  const Statement& statement = log_.listing->statements()[index];
  if (!statement.is_control) return finish(lanes, mask);
  if (!statement.is("call")) return;
  for_each_lane(mask, [&](uint32_t lane) {
    Thread& thread = threads_[lanes.first_thread + lane];
    const Event& last = log_.events[thread.last];
    if (last.ran || last.statement != index) return_from(statement, thread);
  });
}

void Recorder::finish(Observer::Lanes& lanes, uint32_t mask) {
  const auto rank_of = [&](uint32_t lane) {
    return static_cast<uint8_t>(std::popcount(mask & ((1U << lane) - 1)));
  };
  const Thread* first_reader = nullptr;
  for_each_lane(mask, [&](uint32_t lane) {
    Thread& thread = threads_[lanes.first_thread + lane];
    const Statement& statement = log_.listing->statements()[thread.statement.value()];
    if (statement.has_address && thread.ran && statement.is_one_of({"ld", "ldu"})) {
      if (!thread.accesses.empty()) first_reader = &thread;
      if (thread.accesses.empty() && first_reader != nullptr) thread.accesses = first_reader->accesses;
    }
    const bool has_partner = (mask >> thread.from_lane & 1) != 0;
    const EventId id = add_event(lanes.first_thread + lane, thread,
                                 {.rank = rank_of(lane),
                                  .lanes = static_cast<uint8_t>(std::popcount(mask)),
                                  .from = rank_of(has_partner ? thread.from_lane : lane)});
    const std::span<Slot> results = std::span(log_.slots).last(statement.results.size());
    std::vector<EventId>& registers = thread.frames.back().registers;
    for (size_t nth = 0; nth < results.size(); ++nth) {
      const Use& use = statement.results[nth];
      results[nth] = {use.cut(lanes.read(use.reg, lane)), std::exchange(registers[use.reg], id)};
    }
    if (statement.is_control && thread.ran && statement.is("call")) call(statement, id, thread);
  });
  if (!guide_) return;
  // Only now are all events there that a warp-wide instruction takes its inputs from.
  for_each_lane(mask, [&](uint32_t lane) {
    const EventId id = threads_[lanes.first_thread + lane].last;
    const Statement& statement = log_.statement(id);
    const std::span<Slot> results =
        std::span(log_.slots)
            .subspan(log_.events[id].slots + statement.inputs.size(), statement.results.size());
    guide_(log_, id, results);
    for (size_t nth = 0; nth < results.size(); ++nth) {
      const Use& use = statement.results[nth];
      lanes.write(use.reg, lane, use.is_predicate && results[nth].bits != 0 ? UINT64_MAX : results[nth].bits);
    }
  });
}

EventId Recorder::add_event(uint64_t number, Thread& thread, Event event) {
  const EventId id = log_.events.size();
  event.thread = number;
  event.statement = std::exchange(thread.statement, std::nullopt).value();
  event.previous = std::exchange(thread.last, id);
  event.barriers = thread.barriers;
  event.ran = thread.ran;
  event.slots = log_.slots.size();
  event.accesses = log_.accesses.size();
  event.links = log_.links.size();
  log_.events.push_back(event);
  const Statement& statement = log_.statement(id);
  log_.slots.insert(log_.slots.end(), thread.inputs.begin(), thread.inputs.end());
  log_.slots.resize(log_.slots.size() + statement.results.size());
  if (!thread.ran) return id;
  if (statement.is_barrier) ++thread.barriers;
  add_links(statement, id, thread);
  return id;
}

void Recorder::add_links(const Statement& statement, EventId id, Thread& thread) {
  if (!statement.has_address) {
    if (statement.is_one_of({"addc", "subc", "madc"})) link(id, thread.carry);
    if (statement.has("cc")) thread.carry = id;
    return;
  }
  const ptx::Operand* address = call_parameter_of(statement);
  if (address == nullptr) {
    for (const Observer::Access& access : thread.accesses) add_access(statement, id, access);
    return;
  }
  std::map<Parameter, EventId>& parameters = thread.frames.back().parameters;
  const auto [kind, index] = address->elements[0].symbol;
  if (statement.is("st")) {
    parameters[{kind, index, address->value}] = id;
    return;
  }
  const uint64_t last = address->value + (thread.accesses.empty() ? 0 : thread.accesses[0].size - 1);
  const auto first = parameters.lower_bound({kind, index, 0});
  for (auto entry = parameters.upper_bound({kind, index, last}); entry != first;) {
    link(id, (--entry)->second);
    if (std::get<2>(entry->first) <= address->value) break;
  }
}

void Recorder::add_access(const Statement& statement, EventId id, const Observer::Access& seen) {
  const uint64_t thread = log_.events[id].thread;
  const uint64_t owner = seen.space == Access::Space::shared  ? log_.phase.block_of(thread)
                         : seen.space == Access::Space::local ? thread
                                                              : seen.resource;
  const Access& access =
      log_.accesses.emplace_back(Access{seen.space, !seen.writes || statement.is_atomic, seen.writes,
                                        seen.size, owner, seen.offset, digest_of(seen)});
  for (uint64_t at = access.offset, end = at + access.size; at < end; at = round_down(at + 16, 16)) {
    const Chunk chunk{access.space, owner, at / 16};
    auto found = writers_.find(chunk);
    if (found == writers_.end()) {
      if (!access.writes) continue;
      found = writers_.try_emplace(chunk).first;
      found->second.fill(no_event);
    }
    for (EventId& writer : std::span(found->second).subspan(at % 16, std::min(end - at, 16 - at % 16))) {
      if (access.reads) link(id, writer);
      if (access.writes) writer = id;
    }
  }
}

void Recorder::link(EventId id, EventId source) {
  if (source != no_event && source != id && std::ranges::count(log_.links_of(id), source) == 0)
    log_.links.push_back(source);
}

void Recorder::call(const Statement& statement, EventId id, Thread& thread) {
  const Frame& caller = thread.frames.back();
  Frame callee{.call = id};
  for (const ptx::Operand& list : std::span(statement.instruction->operands).subspan(1)) {
    for (uint32_t nth = 0; list.kind == OperandKind::list && nth < list.elements.size(); ++nth) {
      const ptx::Operand& argument = list.elements[nth];
      if (argument.kind == OperandKind::symbol)
        copy_parameter(caller.parameters, argument.symbol, callee.parameters, {SymbolKind::parameter, nth});
      if (argument.kind == OperandKind::reg)
        callee.parameters[{SymbolKind::parameter, nth, 0}] = caller.registers[argument.reg];
    }
  }
  thread.frames.push_back(std::move(callee));
}

void Recorder::return_from(const Statement& statement, Thread& thread) {
  Frame callee = std::move(thread.frames.back());
  thread.frames.pop_back();
  Frame& caller = thread.frames.back();
  const ptx::Operand& list = statement.instruction->operands.at(0);
  for (uint32_t nth = 0; list.kind == OperandKind::list && nth < list.elements.size(); ++nth) {
    // What a function without a body returns comes from the call itself.
    EventId& first = callee.parameters.try_emplace({SymbolKind::result, nth, 0}, callee.call).first->second;
    if (callee.function != nullptr && callee.function->results.at(nth).space == ptx::Space::reg)
      first = callee.registers[callee.function->results[nth].reg];
    const ptx::Operand& target = list.elements[nth];
    if (target.kind == OperandKind::symbol)
      copy_parameter(callee.parameters, {SymbolKind::result, nth}, caller.parameters, target.symbol);
    if (target.kind == OperandKind::reg) caller.registers[target.reg] = first;
  }
}

}  // namespace lockstep::explainer
