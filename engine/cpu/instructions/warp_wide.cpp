// Instructions through which the lanes of a warp exchange values. Source 0 is the member mask.

#include "engine/cpu/instructions/definitions.h"

namespace lockstep::engine::cpu {
namespace {

enum Shuffle : uint32_t { up, down, butterfly, indexed };

void run_shuffle(Warp& warp, const Op& op) {
  if (!warp.converge(op.sources[0])) return;
  Lanes<uint32_t> values;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < static_cast<int>(warp_size); ++lane) {
    const auto offset = static_cast<int>(warp.narrow(op.sources[2])[lane] % warp_size);
    const uint32_t control = warp.narrow(op.sources[3])[lane];
    const auto segment = static_cast<int>((control >> 8) % warp_size);
    const int bound = (lane & segment) | (static_cast<int>(control % warp_size) & ~segment);
    const int from = op.mode == up          ? lane - offset
                     : op.mode == down      ? lane + offset
                     : op.mode == butterfly ? lane ^ offset
                                            : (lane & segment) | (offset & ~segment);
    const bool valid = op.mode == up ? from >= bound : from <= bound;
    values[lane] = warp.narrow(op.sources[1])[valid ? from : lane];
    in_range[lane] = to_word(valid);
  }
  warp.commit(op.results[0], values);
  warp.commit(op.results[1], in_range);
}

void shuffle(Decoder& d) {
  d.require_one_of({"sync"});
  Op op{.run = run_shuffle, .mode = d.require_one_of({"up", "down", "bfly", "idx"})};
  const Type type = d.take_type({types::b32});
  op.sources = {d.read(4, type).slot, d.read(1, type).slot, d.read(2, type).slot, d.read(3, type).slot};
  const auto [value, in_range] = d.pair(0);
  op.results = {d.result_slot(*value, type),
                in_range != nullptr ? d.result_slot(*in_range, types::pred) : d.temporary(false).slot};
  d.emit(op);
}

enum Vote : uint32_t { all, any, uniform, ballot };

void run_vote(Warp& warp, const Op& op) {
  if (!warp.converge(op.sources[0])) return;
  const LaneMask in_favour = warp.where(op.sources[1]);
  Lanes<uint32_t> results;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const LaneMask voters = warp.narrow(op.sources[0])[lane] & warp.active();
    const LaneMask yes = in_favour & voters;
    results[lane] = op.mode == ballot ? yes
                    : op.mode == any  ? to_word(yes != 0)
                                      : to_word(yes == voters || (op.mode == uniform && yes == 0));
  }
  warp.commit(op.results[0], results);
}

void vote(Decoder& d) {
  d.require_one_of({"sync"});
  Op op{.run = run_vote, .mode = d.require_one_of({"all", "any", "uni", "ballot"})};
  op.sources = {d.read(2, types::b32).slot, d.read(1, types::pred).slot};
  op.results = {d.result_slot(d.operand(0), d.take_type({op.mode == ballot ? types::b32 : types::pred}))};
  d.emit(op);
}

void active_mask(Decoder& d) {
  const Handler run = [](Warp& warp, const Op& op) {
    for_each_lane(warp.active(), [&](uint32_t lane) { warp.narrow(op.results[0])[lane] = warp.active(); });
  };
  d.emit(Op{.run = run, .results = {d.result_slot(d.operand(0), d.take_type({types::b32}))}});
}

constexpr NamedDefinition definitions[] = {{"shfl", shuffle}, {"vote", vote}, {"activemask", active_mask}};

}  // namespace

Definitions warp_instructions() {
  return definitions;
}

}  // namespace lockstep::engine::cpu
