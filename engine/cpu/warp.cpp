#include "engine/cpu/warp.h"

#include <algorithm>
#include <utility>

#include "engine/cpu/observe/hooks.h"
#include "engine/cpu/vectorized.h"

namespace lockstep::engine::cpu {
namespace {

/// Pauses let a thread that spins see another's write, and let the time limit be checked.
constexpr uint32_t steps_between_pauses = 4096;
constexpr uint32_t pauses_before_yielding = 32;
constexpr uint32_t repeated_polls_before_pause = 4;
constexpr uint32_t exchanged_sources = 4;
constexpr uint32_t exchanged_results = 2;

uint32_t first_lane(LaneMask lanes) {
  return std::countr_zero(lanes);
}

std::string place_in(const Grid& grid, const trace::Dim3& block, uint32_t thread, uint32_t op) {
  const trace::Dim3 at = position_in(grid.launch.block, thread);
  return fmt::format("kernel {}, block ({}, {}, {}), thread ({}, {}, {}), PTX line {}", grid.program.name,
                     block.x, block.y, block.z, at.x, at.y, at.z, grid.program.ops[op].line);
}

}  // namespace

void fault_in(const Grid& grid, const trace::Dim3& block, uint32_t thread, uint32_t op,
              const std::string& what) {
  report_fault(grid, block, thread);
  fail<Fault>("{}: {}", place_in(grid, block, thread, op), what);
}

void Warp::run_path(Warp& warp, const Op& first) {
  const Op* ops = &first;
  while (warp.running_.next < warp.run_until_) {
    const Op& op = ops[warp.running_.next++];
    LaneMask active = warp.running_.lanes;
    if (op.guard != no_slot) {
      active &= warp.where(op.guard) ^ op.guard_flip;
      if (active == 0) continue;
    }
    if (op.run == nullptr) {
      warp.jump(active, static_cast<uint32_t>(op.immediate));
    } else {
      warp.active_ = active;
      op.run(warp, op);
    }
  }
}

Warp::Warp(const Grid& grid, Block& block)
    : grid_(grid),
      block_(block),
      run_path_(vectorized<run_path>()),
      narrow_(grid.program.slots.narrow + exchanged_sources + exchanged_results),
      wide_(grid.program.slots.wide) {
  for (const auto& [value, bits] : grid.program.constants) {
    value.wide ? wide_[value.slot].fill(bits) : narrow_[value.slot].fill(static_cast<uint32_t>(bits));
  }
}

void Warp::start(uint32_t first_thread) {
  const Program& program = grid_.program;
  const trace::Dim3& size = grid_.launch.block;
  first_thread_ = first_thread;
  live_ = all_lanes >> (warp_size - std::min<uint64_t>(size.count() - first_thread, warp_size));
  running_ = {live_, program.routines[0].entry};
  // A kernel that reads an unset register must not depend on which warp ran here before.
  const uint8_t unset = block_.junk(Conditions::junk_registers);
  std::memset(narrow_.data(), unset, program.registers.narrow * sizeof narrow_[0]);
  std::memset(wide_.data(), unset, program.registers.wide * sizeof wide_[0]);
  if (unset != 0) {
    for (const Slot predicate : program.predicates) narrow_[predicate].fill(UINT32_MAX);
    wide_[program.routines[0].frame].fill(0);
  }
  for (const Special& special : program.specials) special.read(*this, special.slot);
  if (stacks_used_) {
    for (Thread& thread : threads_) {
      thread.local.assign(program.routines[0].frame_size, block_.junk(Conditions::junk_local));
      thread.calls.clear();
    }
  }
  stacks_used_ = program.routines[0].frame_size != 0;
  patience_ = 0;
  clock_ = 0;
  polls_ = {};
  repeated_polls_ = 0;
  late_copies_.clear();
  if (grid_.conditions.flags != 0) begin_phase();
}

Warp::Status Warp::run(bool may_interrupt) {
  may_interrupt_ = may_interrupt;
  steps_left_ = steps_between_pauses;
  if (patience_ == 0) patience_ = pauses_before_yielding;
  run_until_ = UINT32_MAX;
  while (running_.lanes != 0 || choose_path() || (wake_paths() && choose_path())) {
    run_path_(*this, grid_.program.ops[0]);
    if (running_.wait == Wait::barrier) return Status::at_barrier;
    add(std::exchange(running_, {}));
    if (steps_left_ == 0 && run_until_ == 0 && live_ != 0) {
      // A lane that runs alone may be spinning for another.
      if (pause_ == Status::paused) rejoin();
      return std::exchange(pause_, Status::paused);
    }
  }
  if (live_ == 0) return Status::finished;
  check_arrival();
  return Status::at_barrier;
}

bool Warp::choose_path() {
  auto best = paths_.end();
  for (auto path = paths_.begin(); path != paths_.end(); ++path) {
    if (path->wait != Wait::none) continue;
    if (best == paths_.end() || path->depth > best->depth ||
        (path->depth == best->depth && path->next < best->next)) {
      best = path;
    }
  }
  if (best == paths_.end()) return false;
  running_ = *best;
  paths_.erase(best);
  run_until_ = UINT32_MAX;
  for (const Path& path : paths_) {
    if (path.depth == running_.depth && path.next > running_.next)
      run_until_ = std::min(run_until_, path.next);
  }
  return true;
}

/// With no path ready, readies those whose wait is over.
bool Warp::wake_paths() {
  if (std::ranges::all_of(paths_, [](const Path& path) { return path.wait == Wait::barrier; })) return false;
  bool woken = exchange_between_paths();
  LaneMask synchronising = 0;
  for (const Path& path : paths_) {
    if (path.wait == Wait::lanes_anywhere) synchronising |= path.lanes;
  }
  for (Path path : std::exchange(paths_, {})) {
    const LaneMask missing = path.awaited & live_ & ~path.lanes;
    const bool passes = path.wait == Wait::lanes_anywhere && (missing & ~synchronising) == 0;
    const bool complete = (path.wait == Wait::lanes_here || path.wait == Wait::lanes_alike) && missing == 0;
    if (passes || complete || path.wait == Wait::turn) {
      path.next += passes ? 1 : 0;
      path.wait = Wait::none;
      woken = true;
    }
    add(path);
  }
  if (woken) return true;
  const Path& stuck =
      *std::ranges::find_if(paths_, [](const Path& path) { return path.wait != Wait::barrier; });
  fault_in(grid_, block_.index(), first_thread_ + first_lane(stuck.lanes), stuck.next,
           "waits for lanes of its warp that never arrive");
}

/// Runs as one the operations at which a group of paths wait for each other, if there is such a group.
bool Warp::exchange_between_paths() {
  const std::vector<Op>& ops = grid_.program.ops;
  for (const Path& leader : paths_) {
    if (leader.wait != Wait::lanes_alike) continue;
    Op joint = ops[leader.next];
    LaneMask group = 0;
    LaneMask awaited = leader.lanes;
    for (size_t pass = 0; pass < paths_.size(); ++pass) {
      for (const Path& path : paths_) {
        if (path.wait != Wait::lanes_alike || (path.lanes & awaited) == 0) continue;
        const Op& op = ops[path.next];
        if (op.run != joint.run || op.mode != joint.mode || op.count != joint.count) continue;
        group |= path.lanes;
        awaited |= path.awaited & live_;
      }
    }
    if (awaited != group) continue;

    Slot spare = grid_.program.slots.narrow;
    for (uint32_t i = 0; i < exchanged_sources; ++i) narrow_[joint.sources[i] = spare++].fill(0);
    for (uint32_t i = 0; i < exchanged_results; ++i) joint.results[i] = spare++;
    for (const Path& path : paths_) {
      active_ = path.lanes & group;
      for (uint32_t i = 0; active_ != 0 && i < exchanged_sources; ++i)
        commit(joint.sources[i], narrow_[ops[path.next].sources[i]]);
    }
    running_ = {active_ = group, leader.next + 1, leader.depth};
    joint.run(*this, joint);
    running_ = {};
    for (Path& path : paths_) {
      active_ = path.lanes & group;
      if (active_ == 0) continue;
      for (uint32_t i = 0; i < exchanged_results; ++i)
        commit(ops[path.next].results[i], narrow_[joint.results[i]]);
      path = {path.lanes, path.next + 1, path.depth};
    }
    return true;
  }
  return false;
}

void Warp::add(const Path& path) {
  if (path.lanes == 0) return;
  for (Path& other : paths_) {
    if (other.next != path.next || other.depth != path.depth) continue;
    if (other.wait == Wait::barrier || path.wait == Wait::barrier) {
      if (other.wait != path.wait || other.awaited != path.awaited) continue;
    } else {
      other.wait = Wait::none;
    }
    other.lanes |= path.lanes;
    return;
  }
  paths_.push_back(path);
}

[[gnu::noinline]] void Warp::split(const Path& path) {
  running_.lanes &= ~path.lanes;
  run_until_ = 0;
  add(path);
}

[[gnu::noinline]] void Warp::check_time() {
  unclocked_ = 0;
  if (grid_.budget.is_late())
    fault(first_lane(running_.lanes), "still runs at " + grid_.budget.time_limit_text());
}

void Warp::exit() {
  live_ &= ~active_;
  running_.lanes &= ~active_;
  run_until_ = 0;
}

void Warp::arrive(const Arrival& arrival) {
  arrival_ = {arrival.barrier,
              arrival.threads,
              arrival_.waits || arrival.waits,
              {arrival_.votes.in_favour + arrival.votes.in_favour, arrival_.votes.cast + arrival.votes.cast}};
  if (active_ != live_)
    return split({active_, running_.next, running_.depth, Wait::barrier, arrival.barrier});
  running_.wait = Wait::barrier;
  run_until_ = 0;
}

void Warp::check_arrival() {
  for (const Path& path : paths_) {
    if (path.awaited != arrival_.barrier) fault_where_stopped("waits at a barrier that cannot complete");
  }
}

void Warp::leave_barrier(const Votes& votes) {
  votes_ = votes;
  arrival_ = {};
  running_.wait = Wait::none;
  for (Path& path : paths_) path.wait = Wait::none;
  if (grid_.conditions.flags != 0) begin_phase();
}

bool Warp::gather(Slot members, Meeting meeting) {
  LaneMask awaited = 0;
  LaneMask named = 0;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    awaited |= (active_ & lane_bits[lane]) != 0 ? narrow_[members][lane] : 0;
    named |= narrow_[members][lane] & lane_bits[lane];
  }
  if ((active_ & ~named) != 0) fault(first_lane(active_ & ~named), "is not in its own member mask");
  if ((awaited & live_ & ~active_) == 0) return true;
  constexpr std::array waits{Wait::lanes_here, Wait::lanes_anywhere, Wait::lanes_alike};
  split({active_, running_.next - 1, running_.depth, waits.at(static_cast<size_t>(meeting)), awaited});
  return false;
}

void Warp::poll(const Op& op, uint64_t address, bool global) {
  const uint64_t index = &op - grid_.program.ops.data();
  const uint64_t hash = address + (index + 1) * 0x9e37'79b9'7f4a'7c15;
  if (std::exchange(polls_[index % polls_.size()], hash) != hash) return;
  if (++repeated_polls_ % repeated_polls_before_pause != 0) return;
  steps_left_ = std::min(steps_left_, 1U);
  patience_ = 1;
  if (global) block_.note_stall();
}

std::string Warp::place_of(uint32_t lane) const {
  return place_in(grid_, block_.index(), first_thread_ + lane, running_.next - 1);
}

void Warp::fault(uint32_t lane, const std::string& what) const {
  fault_in(grid_, block_.index(), first_thread_ + lane, running_.next - 1, what);
}

void Warp::refuse(const std::string& why) const {
  fail<Unsupported>("kernel {}: PTX line {}: {}", grid_.program.name,
                    grid_.program.ops[running_.next - 1].line, why);
}

void Warp::fault_where_stopped(const std::string& what) const {
  const Path& path = paths_.empty() ? running_ : paths_[0];
  fault_in(grid_, block_.index(), first_thread_ + first_lane(path.lanes),
           path.wait == Wait::barrier ? path.next - 1 : path.next, what);
}

}  // namespace lockstep::engine::cpu
