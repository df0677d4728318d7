// atom and red. Blocks take turns at global memory, so plain loads and stores of the host will do.

#include "engine/cpu/instructions/atomics.h"

#include <algorithm>
#include <cmath>

#include "engine/cpu/instructions/addressing.h"
#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/floats.h"
#include "engine/cpu/perturb/races.h"

namespace lockstep::engine::cpu {
namespace {

/// Lanes go in order. `Update` makes the new value from the old one and two sources; for floats, from one
/// source and whether the memory is global. Op::count is 1 if a thread may use it to wait.
template <class T, class Update>
void run_atomic(Warp& warp, const Op& op) {
  Access access(warp, op, sizeof(T), true);
  const uint64_t first_address = access.address(std::countr_zero(warp.active()));
  bool changed = false;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const auto source = [&](size_t index) {
      return from_word<T>(warp.file<Word<T>>(op.sources[index])[lane]);
    };
    uint8_t* at = access.at(lane);
    if (access.in_global_memory()) warp.block().take_turn();
    const T old = load<T>(at);
    if constexpr (std::is_floating_point_v<T>) {
      store(at, Update{}(old, source(1), access.in_global_memory()));
    } else {
      store<T>(at, Update{}(old, source(1), source(2)));
    }
    changed = changed || to_word(load<T>(at)) != to_word(old);
    warp.file<Word<T>>(op.results[0])[lane] = to_word(old);
  });
  if (!changed && op.count == 1) warp.poll(op, first_address, access.in_global_memory());
}

/// A bulk reduction keeps subnormals, as an atomic on f32 does only in shared memory.
template <class T, class Update>
void update_range(uint8_t* memory, const uint8_t* operands, uint32_t size) {
  for (uint32_t at = 0; at < size; at += sizeof(T))
    store<T>(memory + at, Update{}(load<T>(memory + at), load<T>(operands + at), !std::is_same_v<T, float>));
}

template <class T, class Update>
AtomicUpdate atomic(Update /*update*/) {
  return {run_atomic<T, Update>, update_range<T, Update>};
}

template <const image::FloatFormat& format>
uint32_t add_halves(uint16_t a, uint16_t b) {
  return nearest<format>(Wider<format>{widen<format>(a)} + widen<format>(b));
}

/// A number wins over a NaN, and -0 is below +0.
template <const image::FloatFormat& format, bool Largest>
uint32_t extreme_half(uint16_t a, uint16_t b) {
  if (format.is_nan(a)) return format.is_nan(b) ? format.canonical_nan() : b;
  const auto rank = [](uint16_t x) { return x ^ (x >= 0x8000 ? 0xffff : 0x8000); };
  return format.is_nan(b) || (rank(a) > rank(b)) == Largest ? a : b;
}

template <uint32_t (*Function)(uint16_t, uint16_t)>
AtomicUpdate on_each_half(Type type) {
  if (type.bytes == 2)
    return atomic<uint16_t>([](uint16_t old, uint16_t a, uint16_t) { return Function(old, a); });
  return atomic<uint32_t>([](uint32_t old, uint32_t a, uint32_t) { return on_halves(Function, old, a); });
}

AtomicUpdate half_update(Decoder& d, Type type) {
  const uint32_t operation = d.require_one_of({"add", "min", "max"});
  d.take("noftz");
  return with_half(type, [&]<const image::FloatFormat & format>() {
    return operation == 0   ? on_each_half<add_halves<format>>(type)
           : operation == 1 ? on_each_half<extreme_half<format, false>>(type)
                            : on_each_half<extreme_half<format, true>>(type);
  });
}

AtomicUpdate float_addition(Decoder& d, Type type) {
  d.require_one_of({"add"});
  if (type == types::f64) {
    return atomic<double>([](double old, double value, bool global) {
      if (!global) return with_nan_of(old + value, old, value);
      // Unlike add.f64, it does not make a NaN quiet.
      if (std::isnan(value)) return value;
      if (std::isnan(old)) return old;
      return std::isnan(old + value) ? from_word<double>(invalid_double) : old + value;
    });
  }
  if (type != types::f32) d.refuse("its type is not supported");
  return atomic<float>([](float old, float value, bool global) {
    if (!global) return canonical(old + value);
    const auto flushed = [](float a) { return from_word<float>(image::f32.flush(to_word(a))); };
    return flushed(canonical(flushed(old) + flushed(value)));
  });
}

AtomicUpdate integer_update(Decoder& d, Type type) {
  if (d.take("min"))
    return d.with_integer(
        type, []<class T>() { return atomic<T>([](T old, T a, T) { return std::min(old, a); }); });
  if (d.take("max"))
    return d.with_integer(
        type, []<class T>() { return atomic<T>([](T old, T a, T) { return std::max(old, a); }); });
  return d.with_unsigned(type, [&]<class T>() {
    switch (d.require_one_of({"add", "and", "or", "xor", "inc", "dec", "exch", "cas"})) {
      case 0: return atomic<T>([](T old, T a, T) { return old + a; });
      case 1: return atomic<T>([](T old, T a, T) { return old & a; });
      case 2: return atomic<T>([](T old, T a, T) { return old | a; });
      case 3: return atomic<T>([](T old, T a, T) { return old ^ a; });
      case 4: return atomic<T>([](T old, T limit, T) { return old >= limit ? 0 : old + 1; });
      case 5: return atomic<T>([](T old, T limit, T) { return old == 0 || old > limit ? limit : old - 1; });
      case 6: return atomic<T>([](T, T a, T) { return a; });
      default: return atomic<T>([](T old, T expected, T a) { return old == expected ? a : old; });
    }
  });
}

/// The sources are the address, and the halves of the new value and of the expected one. Op::count is 1 if
/// there is an expected one.
void run_wide_exchange(Warp& warp, const Op& op) {
  using Halves = std::array<uint64_t, 2>;
  Access access(warp, op, sizeof(Halves), true);
  const uint64_t first_address = access.address(std::countr_zero(warp.active()));
  bool changed = false;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const auto source = [&](size_t index) {
      return Halves{warp.wide(op.sources[index])[lane], warp.wide(op.sources[index + 1])[lane]};
    };
    uint8_t* at = access.at(lane);
    if (access.in_global_memory()) warp.block().take_turn();
    const auto old = load<Halves>(at);
    if (op.count == 0 || old == source(3)) store(at, source(1));
    changed = changed || load<Halves>(at) != old;
    for (size_t i = 0; i < old.size(); ++i) warp.wide(op.results[i])[lane] = old[i];
  });
  if (!changed) warp.poll(op, first_address, access.in_global_memory());
}

void exchange_wide(Decoder& d, Op op) {
  op.run = run_wide_exchange;
  op.count = d.require_one_of({"exch", "cas"});
  const auto fresh = d.halves_of(d.operand(2 + op.count));
  const auto expected = d.halves_of(d.operand(2));
  const auto old = d.operand(0).kind == ptx::OperandKind::sink
                       ? std::array{d.temporary(true), d.temporary(true)}
                       : d.halves_of(d.operand(0));
  op.sources = {op.sources[0], fresh[0].slot, fresh[1].slot, expected[0].slot, expected[1].slot};
  op.results = {old[0].slot, old[1].slot};
  d.emit(op);
}

/// Faults unless Op::count bytes can be updated as a whole.
void run_vector_check(Warp& warp, const Op& op) {
  Access access(warp, op, op.count, true);
  for_each_lane(warp.active(), [&](uint32_t lane) { access.at(lane); });
}

/// Only each element is atomic.
void update_vector(Decoder& d, Op op, uint32_t count) {
  const Type type = d.take_type({types::f16, types::f16x2, types::bf16, types::bf16x2, types::f32});
  const auto operands = d.elements(d.operand(d.is("atom") ? 2 : 1), count);
  op.run = run_vector_check;
  op.count = count * type.bytes;
  d.emit(op);
  op.run = take_update(d, type).on_lanes;
  op.count = 0;
  std::vector<Value> old;
  for (const ptx::Operand& operand : operands) {
    op.sources[1] = op.sources[2] = d.read(operand, type).slot;
    op.results[0] = old.emplace_back(d.temporary(false)).slot;
    d.emit(op);
    op.immediate += type.bytes;
  }
  if (!d.is("atom") || d.operand(0).kind == ptx::OperandKind::sink) return;
  const auto targets = d.elements(d.operand(0), count);
  for (uint32_t i = 0; i < count; ++i) d.write(targets[i], old[i], type);
}

void update_atomically(Decoder& d) {
  const size_t address = d.is("atom") ? 1 : 0;
  Op op = addressed(d, address);
  take_ordering(d);
  share_between_blocks(d, op);
  Races::watch_atomic(d, op);
  take_cache_hints(d);
  if (d.is("atom") && d.take("b128")) return exchange_wide(d, op);
  if (const auto size = d.take_one_of({"v2", "v4", "v8"})) return update_vector(d, op, 2U << *size);
  const Type type = d.take_type();
  op.sources[1] = d.read(address + 1, type).slot;
  op.sources[2] = d.instruction().has("cas") ? d.read(address + 2, type).slot : op.sources[1];
  op.results[0] = d.is("atom") ? d.result_slot(d.operand(0), type) : d.temporary(type.wide()).slot;
  op.count = d.is("atom") && !d.instruction().has("min") && !d.instruction().has("max") ? 1 : 0;
  op.run = take_update(d, type).on_lanes;
  d.emit(op);
}

}  // namespace

AtomicUpdate take_update(Decoder& d, Type type) {
  return type.is_integer() ? integer_update(d, type)
         : is_half(type)   ? half_update(d, type)
                           : float_addition(d, type);
}

constinit const Definitions atomic_instructions = {{{"atom", "red"}, update_atomically}};

}  // namespace lockstep::engine::cpu
