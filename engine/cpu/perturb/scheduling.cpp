// How warps and lanes depart from their usual order. Only a program that was decoded for such conditions has
// the operations that do so.

#include "engine/cpu/perturb/scheduling.h"

#include <algorithm>

#include "engine/cpu/perturb/observations.h"

namespace lockstep::engine::cpu {
namespace {

/// A warp whose lanes run apart costs as much as 32, so beyond the first few only one in this many does.
/// It is prime, so that each place in a block gets its turn.
constexpr uint64_t warps_per_sample = 37;
/// As many as the largest block has.
constexpr uint64_t first_samples = 32;
// From one barrier to the next.
constexpr uint32_t most_partings = 1 << 13;
constexpr uint32_t most_yields = 64;

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ hash >> 29;
}

void run_hash_atomics(Warp& warp, const Op& op) {
  uint64_t& order = warp.block().atomic_order();
  uint64_t which = 0;
  uint64_t orders = 0;
  for_each_lane(warp.active(), [&](uint32_t lane) {
    const uint64_t one = mix(mix(mix(1, warp.block().number()), warp.first_thread() + lane), op.line);
    which += one;
    orders += order = mix(order, one);
  });
  warp.grid().observations.add_atomics(which, orders);
}

bool updates_atomically(const Decoder& d) {
  return d.is("atom") || d.is("red") || (d.is("cp") && d.instruction().has("reduce"));
}

void add_order_changes(Decoder& d) {
  const Conditions& conditions = d.linker().conditions();
  const ptx::Instruction& instruction = d.instruction();
  const bool parts = conditions.has_any(Conditions::lanes_backwards | Conditions::lanes_forwards);
  const bool is_atomic = updates_atomically(d);
  if (is_atomic && !conditions.has_any(Conditions::free_atomics)) {
    if (parts || conditions.has_any(Conditions::warps_backwards | Conditions::in_step))
      d.emit([](Warp& warp, const Op&) { warp.hold(); });
    return;
  }
  // What these give depends on which lanes happen to be together.
  if (parts && (d.is("activemask") || ((d.is("shfl") || d.is("vote")) && !instruction.has("sync"))))
    d.emit([](Warp& warp, const Op&) { warp.rejoin(); });

  const auto is_private = [&](const char* mode) { return instruction.has(mode); };
  if (!(is_atomic || d.is("ld") || d.is("st") || d.is("suld") || d.is("sust")) ||
      std::ranges::any_of(std::array{"param", "local", "const", "nc"}, is_private))
    return;
  if (parts) d.emit([](Warp& warp, const Op&) { warp.part(); });
  if ((d.is("st") || d.is("sust")) && conditions.has_any(Conditions::in_step))
    d.emit([](Warp& warp, const Op&) { warp.yield(); });
}

}  // namespace

void add_scheduling_points(Decoder& d) {
  add_order_changes(d);
  if (updates_atomically(d) && d.linker().conditions().has_any(Conditions::hashes_atomics))
    d.emit(run_hash_atomics);
}

void Warp::begin_phase() {
  const uint64_t warps = ceil_div(grid_.launch.block.count(), warp_size);
  const uint64_t number = block_.number() * warps + first_thread_ / warp_size;
  const bool is_sampled = number < first_samples || number % warps_per_sample == 0;
  partings_left_ = is_sampled ? most_partings : 0;
  yields_left_ = most_yields;
  if (Races::are_sought(grid_.conditions)) grid_.observations.races().begin_phase(*this);
}

void Warp::part() {
  if (partings_left_ == 0) return;
  if (partings_left_ == 1) return rejoin();
  --partings_left_;
  LaneMask free = running_.lanes;
  for (const Path& path : paths_) free |= path.wait == Wait::none || path.wait == Wait::turn ? path.lanes : 0;
  const LaneMask leader =
      grid_.conditions.has_any(Conditions::lanes_backwards) ? std::bit_floor(free) : free & -free;
  if (const LaneMask others = active_ & ~leader; others != 0)
    split({others, running_.next - 1, running_.depth, Wait::turn});
}

void Warp::rejoin() {
  if (std::exchange(partings_left_, 0) == 0) return;
  for (Path& path : paths_) path.wait = path.wait == Wait::turn ? Wait::none : path.wait;
  split({running_.lanes, running_.next, running_.depth});
}

void Warp::interrupt(Status why) {
  pause_ = why;
  steps_left_ = 0;
  split({running_.lanes, running_.next, running_.depth});
}

void Warp::yield() {
  if (!may_interrupt_ || yields_left_ == 0) return;
  --yields_left_;
  interrupt(Status::yielded);
}

void Warp::hold() {
  rejoin();
  if (may_interrupt_) interrupt(Status::held);
}

}  // namespace lockstep::engine::cpu
