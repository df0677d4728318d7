#include "engine/cpu/block.h"

#include <algorithm>
#include <utility>

#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint32_t rounds_between_pauses = 256;
/// For a wait that Warp::poll() does not recognise.
constexpr uint32_t pauses_before_stall = 64;

}  // namespace

Block::Block(const Grid& grid, std::span<const uint32_t> warp_order)
    : grid_(grid),
      warp_order_(warp_order),
      shared_(grid.program.static_shared_bytes + grid.launch.shared_bytes),
      warps_(warp_order.size()) {}

Block::~Block() = default;

void Block::start(uint64_t number, std::function<void()> await_turn) {
  index_ = position_in(grid_.launch.grid, number);
  number_ = number;
  // In every floating-point type these are a NaN, and huge numbers of either sign.
  junk_ = !grid_.conditions.has_any(Conditions::finite_junk) ? 0xff : number % 2 == 0 ? 0x7b : 0xfb;
  std::ranges::fill(shared_, junk(Conditions::junk_shared));
  stray_pointers_.clear();
  atomic_order_ = 0;
  late_work_.clear();
  live_ = UINT32_MAX >> (32 - warps_.size());
  barriers_ = {};
  await_turn_ = std::move(await_turn);
  has_turn_ = false;
  pauses_ = 0;
}

Block::Status Block::run() {
  if (yielded_ == 0) {
    stalled_ = false;
    paused_ = 0;
  }
  for (uint32_t round = 0; round == 0 || (round < rounds_between_pauses && paused_ == 0 && !stalled_);
       ++round) {
    const WarpMask ready = yielded_ != 0 ? std::exchange(yielded_, 0) : live_ & ~waiting_;
    if (ready == 0) fault_where_stopped("waits at a barrier that cannot complete");
    for (const uint32_t number : warp_order_) {
      if ((ready >> number & 1) != 0) advance(number, true);
    }
    if (yielded_ != 0) return Status::paused;
    for_each_lane(std::exchange(held_, 0), [&](uint32_t number) { advance(number, false); });
    if (live_ == 0) return Status::finished;
  }
  return stalled_ || (has_turn_ && ++pauses_ % pauses_before_stall == 0) ? Status::stalled : Status::paused;
}

void Block::advance(uint32_t number, bool may_interrupt) {
  std::unique_ptr<Warp>& warp = warps_[number];
  if (!warp) {
    // A warp that finishes at once leaves its registers, still in the cache, to the next.
    if (spare_.empty()) spare_.push_back(std::make_unique<Warp>(grid_, *this));
    warp = std::move(spare_.back());
    spare_.pop_back();
    warp->start(number * warp_size);
  }
  const Warp::Status status = warp->run(may_interrupt);
  if (status == Warp::Status::at_barrier) arrive(number);
  if (status == Warp::Status::finished) {
    spare_.push_back(std::move(warp));
    live_ &= ~(1U << number);
    for (size_t i = 0; waiting_ != 0 && i < barriers_.size(); ++i) release_if_complete(barriers_[i]);
  }
  if (status == Warp::Status::paused) paused_ |= 1U << number;
  if (status == Warp::Status::yielded) yielded_ |= 1U << number;
  if (status == Warp::Status::held) held_ |= 1U << number;
}

void Block::arrive(uint32_t number) {
  Warp& warp = *warps_[number];
  const Warp::Arrival& arrival = warp.arrival();
  Barrier& barrier = barriers_[arrival.barrier];
  barrier.threads = arrival.threads;
  ++barrier.arrived;
  barrier.votes.in_favour += arrival.votes.in_favour;
  barrier.votes.cast += arrival.votes.cast;
  if (arrival.waits) {
    barrier.waiting |= 1U << number;
    waiting_ |= 1U << number;
  } else {
    warp.leave_barrier({});
  }
  release_if_complete(barrier);
}

/// A warp counts as 32 threads, however many of them are left.
void Block::release_if_complete(Barrier& barrier) {
  if (barrier.arrived == 0) return;
  const uint32_t expected = barrier.threads != 0 ? barrier.threads / warp_size : std::popcount(live_);
  if (barrier.arrived < expected) return;
  for_each_lane(barrier.waiting, [&](uint32_t number) { warps_[number]->leave_barrier(barrier.votes); });
  waiting_ &= ~barrier.waiting;
  barrier = {};
}

void Block::fault_where_stopped(const std::string& what) const {
  const WarpMask running = live_ & ~waiting_;
  warps_[std::countr_zero(running != 0 ? running : live_)]->fault_where_stopped(what);
}

}  // namespace lockstep::engine::cpu
