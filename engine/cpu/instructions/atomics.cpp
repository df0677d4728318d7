// atom and red. Blocks take turns at global memory, so plain loads and stores of the host will do.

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

template <class T, class Update>
Handler atomic(Update /*update*/) {
  return run_atomic<T, Update>;
}

uint32_t add_halves(uint16_t a, uint16_t b) {
  return nearest<image::f16>(widen<image::f16>(a) + widen<image::f16>(b));
}

Handler float_addition(Decoder& d, Type type) {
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
  if (type == types::f16 || type == types::f16x2) {
    d.require_one_of({"noftz"});
    if (type == types::f16)
      return atomic<uint16_t>([](uint16_t old, uint16_t value, uint16_t) { return add_halves(old, value); });
    return atomic<uint32_t>(
        [](uint32_t old, uint32_t value, uint32_t) { return on_halves(add_halves, old, value); });
  }
  if (type != types::f32) d.refuse("its type is not supported");
  return atomic<float>([](float old, float value, bool global) {
    if (!global) return canonical(old + value);
    const auto flushed = [](float a) { return from_word<float>(image::f32.flush(to_word(a))); };
    return flushed(canonical(flushed(old) + flushed(value)));
  });
}

Handler integer_update(Decoder& d, Type type) {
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

void update_atomically(Decoder& d) {
  const size_t address = d.is("atom") ? 1 : 0;
  Op op = addressed(d, address);
  take_ordering(d);
  share_between_blocks(d, op);
  Races::watch_atomic(d, op);
  take_cache_hints(d);
  const Type type = d.take_type();
  op.sources[1] = d.read(address + 1, type).slot;
  op.sources[2] = d.instruction().has("cas") ? d.read(address + 2, type).slot : op.sources[1];
  op.results[0] = d.is("atom") ? d.result_slot(d.operand(0), type) : d.temporary(type.wide()).slot;
  op.count = d.is("atom") && !d.instruction().has("min") && !d.instruction().has("max") ? 1 : 0;
  op.run = type.is_integer() ? integer_update(d, type) : float_addition(d, type);
  d.emit(op);
}

}  // namespace

constinit const Definitions atomic_instructions = {{{"atom", "red"}, update_atomically}};

}  // namespace lockstep::engine::cpu
