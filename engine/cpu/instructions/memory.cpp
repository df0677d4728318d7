// Loads, stores, fences and address conversion.

#include "engine/cpu/instructions/addressing.h"
#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/perturb/races.h"

namespace lockstep::engine::cpu {
namespace {

/// With fewer lanes than this, a loop over the active ones beats one over all.
constexpr int many_lanes = 8;

/// Keeps a slow way from weighing on the quick one that calls it.
template <Handler Run>
[[gnu::noinline]] void run_apart(Warp& warp, const Op& op) {
  vectorized<Run>()(warp, op);
}

template <class T>
[[gnu::always_inline]] inline void broadcast(Warp& warp, const Op& op, const uint8_t* from) {
  for (uint32_t i = 0; i < op.count; ++i) {
    Lanes<Word<T>> values;
    values.fill(to_word(load<T>(from + i * sizeof(T))));
    warp.commit(op.results[i], values);
  }
}

/// For an address that is the same in every lane.
template <class T>
[[gnu::always_inline]] inline void run_broadcast(Warp& warp, const Op& op) {
  broadcast<T>(warp, op, Access(warp, op, sizeof(T) * op.count, false).at(std::countr_zero(warp.active())));
}

template <class T>
[[gnu::always_inline]] inline void gather(Warp& warp, const Op& op) {
  const uint32_t count = op.count;
  Access access(warp, op, sizeof(T) * count, false);
  Lanes<Word<T>> values;
  Lanes<uint64_t> offsets;
  if (const uint8_t* region =
          std::popcount(warp.active()) >= many_lanes ? access.in_one_region(offsets) : nullptr) {
    for (uint32_t i = 0; i < count; ++i, region += sizeof(T)) {
      for (uint32_t lane = 0; lane < warp_size; ++lane)
        values[lane] = to_word(load<T>(region + offsets[lane]));
      warp.commit(op.results[i], values);
    }
    return;
  }
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint8_t* from = access.at(lane);
    for (uint32_t i = 0; i < count; ++i)
      warp.file<Word<T>>(op.results[i])[lane] = to_word(load<T>(from + i * sizeof(T)));
  });
}

template <class T>
[[gnu::always_inline]] inline void run_load(Warp& warp, const Op& op) {
  if (const uint8_t* row = op.count == 1 ? in_a_row<sizeof(T), false>(warp, op, sizeof(T)) : nullptr) {
    Lanes<Word<T>> values;
    for (uint32_t lane = 0; lane < warp_size; ++lane) values[lane] = to_word(load<T>(row + lane * sizeof(T)));
    warp.commit(op.results[0], values);
  } else if (const uint8_t* one = in_a_row<0, false>(warp, op, sizeof(T) * op.count)) {
    broadcast<T>(warp, op, one);
  } else {
    run_apart<gather<T>>(warp, op);
  }
}

template <class T>
[[gnu::noinline]] void scatter(Warp& warp, const Op& op) {
  const uint32_t count = op.count;
  Access access(warp, op, sizeof(T) * count, true);
  for_each_lane(warp.active(), [&](uint32_t lane) {
    uint8_t* to = access.at(lane);
    for (uint32_t i = 0; i < count; ++i)
      store(to + i * sizeof(T), static_cast<T>(warp.file<Word<T>>(op.sources[i + 1])[lane]));
  });
}

template <class T>
[[gnu::always_inline]] inline void run_store(Warp& warp, const Op& op) {
  uint8_t* row = op.count == 1 ? in_a_row<sizeof(T), true>(warp, op, sizeof(T)) : nullptr;
  if (row == nullptr) return scatter<T>(warp, op);
  const Lanes<Word<T>> values = warp.file<Word<T>>(op.sources[1]);
  for (uint32_t lane = 0; lane < warp_size; ++lane)
    store(row + lane * sizeof(T), static_cast<T>(values[lane]));
}

/// Comes before a volatile or ordered access to the same address. Op::count is 1 before a load.
void run_ordering(Warp& warp, const Op& op) {
  const auto space = static_cast<Space>(op.mode);
  const Lanes<uint64_t>& bases = warp.wide(op.sources[0]);
  bool global = space == Space::global;
  if (space == Space::generic)
    for_each_lane(warp.active(), [&](uint32_t lane) {
      global = global || space_at(bases[lane] + op.immediate) == Space::global;
    });
  if (global) warp.block().take_turn();
  if (op.count == 1) warp.poll(op, bases[std::countr_zero(warp.active())], global);
}

void order_access(Decoder& d, Op op) {
  if (!take_ordering(d) && !d.instruction().has("cv")) return;
  share_between_blocks(d, op);
  op.run = run_ordering;
  op.count = d.is("st") ? 0 : 1;
  d.emit(op);
}

/// Calls `body.operator()<T>()` with an integer type that has the size of `type`, and its sign if that
/// matters.
template <class Body>
Handler with_element(Decoder& d, Type type, Body body) {
  if (type == types::pred) d.refuse("its type is not supported");
  if (type.bytes == 1)
    return type.is_signed() ? body.template operator()<int8_t>() : body.template operator()<uint8_t>();
  if (type.bytes == 2)
    return type.is_signed() ? body.template operator()<int16_t>() : body.template operator()<uint16_t>();
  return d.with_word(type, body);
}

void load_values(Decoder& d) {
  Op op = addressed(d, 1);
  order_access(d, op);
  take_cache_hints(d);
  if (d.take("b128")) {
    const auto [low, high] = d.halves_of(d.operand(0));
    op.run = vectorized<run_load<uint64_t>>();
    op.results = {low.slot, high.slot};
    op.count = 2;
    return d.emit(op);
  }
  op.count = d.take_vector_size();
  const Type type = d.take_type();
  const auto targets = d.elements(d.operand(0), op.count);
  for (uint32_t i = 0; i < op.count; ++i) op.results[i] = d.result_slot(targets[i], type);
  const bool uniform = d.operand(1).elements[0].kind == ptx::OperandKind::symbol &&
                       static_cast<Space>(op.mode) != Space::local;
  op.run = with_element(d, type, [&]<class T>() -> Handler {
    return uniform ? vectorized<run_broadcast<T>>() : vectorized<run_load<T>>();
  });
  d.emit(op);
}

void store_values(Decoder& d) {
  const Op op = addressed(d, 0);
  order_access(d, op);
  take_cache_hints(d);
  if (d.take("b128")) return emit_store(d, op, types::b64, d.halves_of(d.operand(1)));
  const uint32_t count = d.take_vector_size();
  const Type type = d.take_type();
  std::vector<Value> values;
  for (const ptx::Operand& value : d.elements(d.operand(1), count)) values.push_back(d.read(value, type));
  emit_store(d, op, type, values);
}

uint64_t window_of(Decoder& d, Space space) {
  switch (space) {
    case Space::shared: return window::shared;
    case Space::local: return window::local;
    case Space::parameters: return d.routine() == 0 ? window::parameters : window::local;
    case Space::generic: d.refuse("it needs a state space");
    default: return 0;
  }
}

void convert_address(Decoder& d) {
  const bool from_generic = d.take("to");
  const uint64_t start = window_of(d, take_space(d));
  const Type type = d.take_type({types::u64});
  const Value address = d.read(1, type);
  if (start == 0) return d.write(address, type);
  d.write(d.apply([](uint64_t a, uint64_t b) { return a + b; }, address,
                  d.constant(from_generic ? -start : start, true)),
          type);
}

/// Op::mode is the Space.
void run_space_test(Warp& warp, const Op& op) {
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint64_t address = warp.wide(op.sources[0])[lane];
    const Region region = warp.grid().memory.find(address);
    const Space space = !region.writable && region.holds(address, 1) ? Space::constant : space_at(address);
    // A kernel's parameters lie inside the global window.
    const auto asked = static_cast<Space>(op.mode);
    warp.narrow(op.results[0])[lane] =
        to_word(space == asked || (space == Space::parameters && asked == Space::global));
  });
}

void test_space(Decoder& d) {
  const Space space = take_space(d);
  if (space == Space::generic) d.refuse("it needs a state space");
  d.emit(Op{.run = run_space_test,
            .results = {d.result_slot(d.operand(0), types::pred)},
            .sources = {d.read(1, types::u64).slot},
            .mode = static_cast<uint32_t>(space)});
}

/// Within a block, operations already take effect in order, whichever proxy they go through.
void fence(Decoder& d) {
  d.take_one_of({"sc", "acq_rel", "acquire", "release"});
  d.take_one_of({"mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (d.take("proxy")) {
    d.require_one_of({"alias", "async", "async::generic", "tensormap::generic"});
    take_space(d);
    take_ordering(d);
    for (size_t i = 0; i < d.operand_count() && d.instruction().has("tensormap::generic"); ++i) d.operand(i);
    return;
  }
  if (d.require_one_of({"cta", "cluster", "gl", "gpu", "sys"}) < 2) return;
  d.linker().program().blocks_communicate = true;
  d.emit([](Warp& warp, const Op&) { warp.block().take_turn(); });
}

/// There are no caches to advise, and a bad address is no fault here.
void advise_cache(Decoder& d) {
  take_space(d);
  d.take_one_of({"L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"});
  d.operand(0);
  if (d.is("applypriority") || d.is("discard")) d.operand(1);
}

void create_cache_policy(Decoder& d) {
  d.require_one_of({"range", "fractional", "cvt"});
  d.take_one_of({"global", "L2"});
  d.take_one_of({"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"});
  d.take_one_of({"L2::evict_first", "L2::evict_unchanged"});
  for (size_t i = 1; i < d.operand_count(); ++i) d.operand(i);
  d.write(d.constant(0, true), d.take_type({types::b64}));
}

}  // namespace

void emit_store(Decoder& d, Op op, Type type, std::span<const Value> values) {
  op.count = values.size();
  for (uint32_t i = 0; i < op.count; ++i) op.sources[i + 1] = values[i].slot;
  Races::watch_store(d, op, type);
  op.run = with_element(d, type, []<class T>() { return vectorized<run_store<std::make_unsigned_t<T>>>(); });
  d.emit(op);
}

constinit const Definitions memory_instructions = {
    {{"ld", "ldu"}, load_values},
    {{"st"}, store_values},
    {{"cvta"}, convert_address},
    {{"isspacep"}, test_space},
    {{"membar", "fence"}, fence},
    {{"prefetch", "prefetchu", "applypriority", "discard"}, advise_cache},
    {{"createpolicy"}, create_cache_policy},
};

}  // namespace lockstep::engine::cpu
