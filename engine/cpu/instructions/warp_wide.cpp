// Instructions through which the lanes of a warp exchange values. Source 0 is the member mask.

#include <array>

#include "engine/cpu/instructions/definitions.h"
#include "engine/cpu/instructions/reduction.h"

namespace lockstep::engine::cpu {
namespace {

bool meet(Warp& warp, const Op& op) {
  return warp.converge(op.sources[0], Warp::Meeting::alike);
}

/// The lanes that take part with `lane`.
LaneMask partners(Warp& warp, const Op& op, uint32_t lane) {
  return warp.narrow(op.sources[0])[lane] & warp.active();
}

Value active_lanes(Decoder& d) {
  const Handler run = [](Warp& warp, const Op& op) {
    Lanes<uint32_t> masks;
    masks.fill(warp.active());
    warp.commit(op.results[0], masks);
  };
  const Value lanes = d.temporary(false);
  d.emit(Op{.run = run, .results = {lanes.slot}});
  return lanes;
}

/// The last operand. The forms from before Volta have none, and take whichever lanes are here.
Value members(Decoder& d, size_t index) {
  return d.take("sync") ? d.read(index, types::b32) : active_lanes(d);
}

/// Fills in operand 0, which is a value of `type` and perhaps a predicate, and emits the operation.
void emit_exchange(Decoder& d, Op op, Type type) {
  const auto [value, predicate] = d.pair(0);
  op.results = {d.result_slot(*value, type),
                predicate != nullptr ? d.result_slot(*predicate, types::pred) : d.temporary(false).slot};
  d.emit(op);
}

enum Shuffle : uint32_t { up, down, butterfly, indexed };

template <Shuffle Mode>
[[gnu::always_inline]] inline void run_shuffle(Warp& warp, const Op& op) {
  if (!warp.converge(op.sources[0], Warp::Meeting::alike)) return;
  Lanes<uint32_t> values;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < static_cast<int>(warp_size); ++lane) {
    const auto offset = static_cast<int>(warp.narrow(op.sources[2])[lane] % warp_size);
    const uint32_t control = warp.narrow(op.sources[3])[lane];
    const auto segment = static_cast<int>((control >> 8) % warp_size);
    const int bound = (lane & segment) | (static_cast<int>(control % warp_size) & ~segment);
    const int from = Mode == up          ? lane - offset
                     : Mode == down      ? lane + offset
                     : Mode == butterfly ? lane ^ offset
                                         : (lane & segment) | (offset & ~segment);
    const bool valid = Mode == up ? from >= bound : from <= bound;
    values[lane] = valid ? from : lane;
    in_range[lane] = to_word(valid);
  }
  for (uint32_t& value : values) value = warp.narrow(op.sources[1])[value];
  warp.commit(op.results[0], values);
  warp.commit(op.results[1], in_range);
}

void shuffle(Decoder& d) {
  const std::array handlers{vectorized<run_shuffle<up>>(), vectorized<run_shuffle<down>>(),
                            vectorized<run_shuffle<butterfly>>(), vectorized<run_shuffle<indexed>>()};
  Op op{.run = handlers.at(d.require_one_of({"up", "down", "bfly", "idx"}))};
  const Type type = d.take_type({types::b32});
  op.sources = {members(d, 4).slot, d.read(1, type).slot, d.read(2, type).slot, d.read(3, type).slot};
  emit_exchange(d, op, type);
}

enum Vote : uint32_t { all, any, uniform, ballot };

void run_vote(Warp& warp, const Op& op) {
  if (!meet(warp, op)) return;
  const LaneMask in_favour = warp.where(op.sources[1]);
  Lanes<uint32_t> results;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const LaneMask voters = partners(warp, op, lane);
    const LaneMask yes = in_favour & voters;
    results[lane] = op.mode == ballot ? yes
                    : op.mode == any  ? to_word(yes != 0)
                                      : to_word(yes == voters || (op.mode == uniform && yes == 0));
  }
  warp.commit(op.results[0], results);
}

void vote(Decoder& d) {
  Op op{.run = run_vote, .mode = d.require_one_of({"all", "any", "uni", "ballot"})};
  op.sources = {members(d, 2).slot, d.read(1, types::pred).slot};
  emit_exchange(d, op, d.take_type({op.mode == ballot ? types::b32 : types::pred}));
}

/// The value comes in two halves. Op::mode is a Vote: `all` or `any`.
void run_match(Warp& warp, const Op& op) {
  if (!meet(warp, op)) return;
  const Lanes<uint32_t>& low = warp.narrow(op.sources[1]);
  const Lanes<uint32_t>& high = warp.narrow(op.sources[2]);
  Lanes<uint32_t> masks;
  Lanes<uint32_t> unanimous;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    LaneMask equal = 0;
    for (uint32_t other = 0; other < warp_size; ++other)
      equal |= lane_bits[other] & to_word(((low[other] ^ low[lane]) | (high[other] ^ high[lane])) == 0);
    equal &= partners(warp, op, lane);
    unanimous[lane] = to_word(equal == partners(warp, op, lane));
    masks[lane] = op.mode == any ? equal : equal & unanimous[lane];
  }
  warp.commit(op.results[0], masks);
  warp.commit(op.results[1], unanimous);
}

void match(Decoder& d) {
  Op op{.run = run_match, .mode = d.require_one_of({"all", "any"})};
  const Value value = d.resize(d.read(1, d.take_type({types::b32, types::b64})), true);
  op.sources = {members(d, 2).slot, d.resize(value, false).slot,
                d.apply([](uint64_t both) { return static_cast<uint32_t>(both >> 32); }, value).slot};
  emit_exchange(d, op, types::b32);
}

/// Op::mode is the Reduction, and Op::count 1 for a signed type.
void run_reduction(Warp& warp, const Op& op) {
  if (!meet(warp, op)) return;
  const Lanes<uint32_t>& values = warp.narrow(op.sources[1]);
  Lanes<uint32_t> results{};
  for (LaneMask left = warp.active(); left != 0;) {
    const uint32_t first = std::countr_zero(left);
    const LaneMask group = partners(warp, op, first);
    uint32_t result = values[first];
    for_each_lane(group & ~lane_bits[first], [&](uint32_t lane) {
      result = combine(static_cast<Reduction>(op.mode), result, values[lane], op.count == 1);
    });
    for_each_lane(group, [&](uint32_t lane) { results[lane] = result; });
    left &= ~group;
  }
  warp.commit(op.results[0], results);
}

void reduce(Decoder& d) {
  Op op{.run = run_reduction, .mode = static_cast<uint32_t>(take_reduction(d))};
  const Type type = d.take_type({types::u32, types::s32, types::b32});
  op.count = type.is_signed() ? 1 : 0;
  op.sources = {members(d, 2).slot, d.read(1, type).slot};
  emit_exchange(d, op, type);
}

/// The lowest lane wins.
void run_election(Warp& warp, const Op& op) {
  if (!meet(warp, op)) return;
  Lanes<uint32_t> leaders;
  Lanes<uint32_t> elected;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    leaders[lane] = std::countr_zero(partners(warp, op, lane));
    elected[lane] = to_word(leaders[lane] == lane);
  }
  warp.commit(op.results[0], leaders);
  warp.commit(op.results[1], elected);
}

void elect(Decoder& d) {
  d.require_one_of({"sync"});
  emit_exchange(d, {.run = run_election, .sources = {d.read(1, types::b32).slot}}, types::b32);
}

void active_mask(Decoder& d) {
  d.write(active_lanes(d), d.take_type({types::b32}));
}

}  // namespace

constinit const Definitions warp_instructions = {
    {{"shfl"}, shuffle},           {{"vote"}, vote},   {{"match"}, match}, {{"redux"}, reduce},
    {{"activemask"}, active_mask}, {{"elect"}, elect},
};

}  // namespace lockstep::engine::cpu
