#include "engine/cpu/warp.h"

#include <algorithm>

namespace lockstep::engine::cpu {
namespace {

/// Pauses let a thread that spins see another's write, and let the time limit be checked.
constexpr uint32_t steps_between_pauses = 4096;
constexpr uint64_t stack_limit = 512 << 10;
constexpr size_t call_depth_limit = 1024;
constexpr size_t saved_register_limit = 1 << 18;

uint32_t first_lane(LaneMask lanes) {
  return std::countr_zero(lanes);
}

}  // namespace

trace::Dim3 position_in(const trace::Dim3& size, uint64_t number) {
  return {static_cast<uint32_t>(number % size.x), static_cast<uint32_t>(number / size.x % size.y),
          static_cast<uint32_t>(number / size.x / size.y)};
}

Warp::Warp(const Grid& grid, Block& block)
    : grid_(grid), block_(block), narrow_(grid.program.slots.narrow), wide_(grid.program.slots.wide) {
  for (const auto& [value, bits] : grid.program.constants) {
    value.wide ? wide_[value.slot].fill(bits) : narrow_[value.slot].fill(static_cast<uint32_t>(bits));
  }
}

void Warp::start(uint32_t first_thread) {
  const Program& program = grid_.program;
  const trace::Dim3& size = grid_.launch.block;
  first_thread_ = first_thread;
  live_ = all_lanes >> (warp_size - std::min<uint64_t>(size.count() - first_thread, warp_size));
  paths_.assign(1, {live_, program.routines[0].entry});
  // Zeros keep a kernel that reads an unset register from depending on which warp ran here before.
  std::memset(narrow_.data(), 0, program.registers.narrow * sizeof narrow_[0]);
  std::memset(wide_.data(), 0, program.registers.wide * sizeof wide_[0]);

  ThreadPosition position{grid_.launch, block_.index, position_in(size, first_thread)};
  for (; position.lane < warp_size; ++position.lane) {
    threads_[position.lane].local.assign(program.routines[0].frame_size, 0);
    threads_[position.lane].calls.clear();
    for (const Special& special : program.specials)
      narrow_[special.slot][position.lane] = special.read(position);
    if (++position.thread.x == size.x) position.thread = position_in(size, first_thread + position.lane + 1);
  }
}

Warp::Status Warp::run() {
  steps_left_ = steps_between_pauses;
  while (choose_path() || (wake_paths() && choose_path())) {
    run_path();
    if (steps_left_ == 0) {
      running_.wait = Wait::turn;
      add(running_);
      return Status::paused;
    }
    add(running_);
  }
  return live_ == 0 ? Status::finished : Status::at_barrier;
}

void Warp::run_path() {
  const Op* ops = grid_.program.ops.data();
  while (running_.next < run_until_) {
    const Op& op = ops[running_.next++];
    active_ = running_.lanes;
    if (op.guard != no_slot) active_ &= where(op.guard) ^ op.guard_flip;
    if (active_ != 0) op.run(*this, op);
  }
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
  LaneMask converging = 0;
  LaneMask synchronising = 0;
  for (const Path& path : paths_) {
    if (path.wait == Wait::lanes_here) converging |= path.lanes;
    if (path.wait == Wait::lanes_anywhere) synchronising |= path.lanes;
  }
  bool woken = false;
  for (Path path : std::exchange(paths_, {})) {
    const LaneMask missing = path.awaited & live_ & ~path.lanes;
    const bool passes = path.wait == Wait::lanes_anywhere && (missing & ~synchronising) == 0;
    if (passes || path.wait == Wait::turn || (path.wait == Wait::lanes_here && missing == 0)) {
      path.next += passes ? 1 : 0;
      path.wait = Wait::none;
      woken = true;
    }
    add(path);
  }
  if (woken) return true;
  for (const Path& path : paths_) {
    if (path.wait == Wait::barrier) continue;
    if ((path.awaited & live_ & ~converging) == 0) {
      fail<Unsupported>(
          "kernel {}, PTX line {}: lanes that exchange values from different instructions are not supported",
          grid_.program.name, grid_.program.ops[path.next].line);
    }
    fault_at(path.next, first_lane(path.lanes), "waits for lanes of its warp that never arrive");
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

void Warp::split(const Path& path) {
  running_.lanes &= ~path.lanes;
  run_until_ = 0;
  add(path);
}

void Warp::jump(uint32_t target) {
  if (target < running_.next && --steps_left_ == 0) {
    split({active_, target, running_.depth, Wait::turn});
  } else if (active_ == running_.lanes && paths_.empty()) {
    running_.next = target;
  } else {
    split({active_, target, running_.depth});
  }
}

void Warp::exit() {
  live_ &= ~active_;
  running_.lanes &= ~active_;
  run_until_ = 0;
}

void Warp::call(const CallSite& site, Slot callees) {
  --steps_left_;
  for_each_lane(active_, [&](uint32_t lane) {
    const uint64_t address = wide_[callees][lane];
    const auto callee = site.callees.find(address);
    if (callee == site.callees.end())
      fault(lane, fmt::format("calls {:#x}, which is no function of that type", address));
    enter(lane, site, callee->second);
    split({lane_bits[lane], grid_.program.routines[callee->second].entry, running_.depth + 1});
  });
}

void Warp::return_from_call() {
  for_each_lane(active_, [&](uint32_t lane) { split({lane_bits[lane], leave(lane), running_.depth - 1}); });
}

void Warp::enter(uint32_t lane, const CallSite& site, uint32_t callee) {
  const Routine& routine = grid_.program.routines[callee];
  auto& [local, calls] = threads_[lane];
  Call call{&site, callee, running_.next, static_cast<uint32_t>(local.size())};
  const uint64_t frame = round_up(local.size(), routine.frame_alignment);
  if (frame + routine.frame_size > stack_limit || calls.size() == call_depth_limit ||
      calls.size() * routine.registers.size() > saved_register_limit) {
    fault(lane, "overflows its stack");
  }
  local.resize(frame + routine.frame_size);

  const uint64_t caller_frame = wide_[grid_.program.routines[site.caller].frame][lane];
  for (size_t i = 0; i < site.arguments.size(); ++i) {
    std::copy_n(local.data() + caller_frame + site.arguments[i].offset, site.arguments[i].size,
                local.data() + frame + routine.parameters[i].offset);
  }
  if (std::ranges::any_of(calls, [&](const Call& outer) { return outer.callee == callee; })) {
    for (const auto& [slot, is_wide] : routine.registers) {
      call.saved.push_back(is_wide ? wide_[slot][lane] : narrow_[slot][lane]);
    }
  }
  wide_[routine.frame][lane] = frame;
  calls.push_back(std::move(call));
}

uint32_t Warp::leave(uint32_t lane) {
  auto& [local, calls] = threads_[lane];
  const Call call = std::move(calls.back());
  calls.pop_back();
  const Routine& routine = grid_.program.routines[call.callee];
  const uint64_t frame = wide_[routine.frame][lane];
  for (size_t i = 0; i < call.saved.size(); ++i) {
    const auto [slot, is_wide] = routine.registers[i];
    if (is_wide) {
      wide_[slot][lane] = call.saved[i];
    } else {
      narrow_[slot][lane] = static_cast<uint32_t>(call.saved[i]);
    }
  }
  const uint64_t caller_frame = wide_[grid_.program.routines[call.site->caller].frame][lane];
  for (size_t i = 0; i < routine.results.size(); ++i) {
    std::copy_n(local.data() + frame + routine.results[i].offset, routine.results[i].size,
                local.data() + caller_frame + call.site->results[i].offset);
  }
  local.resize(call.caller_stack);
  return call.return_to;
}

void Warp::wait_at_barrier(uint32_t barrier) {
  split({active_, running_.next, running_.depth, Wait::barrier, barrier});
}

uint32_t Warp::barrier() const {
  for (const Path& path : paths_) {
    if (path.awaited != paths_[0].awaited) fault_where_stopped("waits at a barrier that cannot complete");
  }
  return paths_[0].awaited;
}

void Warp::leave_barrier() {
  for (const Path& path : std::exchange(paths_, {})) add({path.lanes, path.next, path.depth});
}

bool Warp::converge(Slot members, bool anywhere) {
  LaneMask awaited = 0;
  for_each_lane(active_, [&](uint32_t lane) {
    if ((narrow_[members][lane] & lane_bits[lane]) == 0) fault(lane, "is not in its own member mask");
    awaited |= narrow_[members][lane];
  });
  if ((awaited & live_ & ~active_) == 0) return true;
  split({active_, running_.next - 1, running_.depth, anywhere ? Wait::lanes_anywhere : Wait::lanes_here,
         awaited});
  return false;
}

void Warp::fault(uint32_t lane, const std::string& what) const {
  fault_at(running_.next - 1, lane, what);
}

void Warp::fault_where_stopped(const std::string& what) const {
  const Path& path = paths_.at(0);
  fault_at(path.wait == Wait::barrier ? path.next - 1 : path.next, first_lane(path.lanes), what);
}

void Warp::fault_at(uint32_t op, uint32_t lane, const std::string& what) const {
  const trace::Dim3& block = block_.index;
  const trace::Dim3 thread = position_in(grid_.launch.block, first_thread_ + lane);
  fail<Fault>("kernel {}, block ({}, {}, {}), thread ({}, {}, {}), PTX line {}: {}", grid_.program.name,
              block.x, block.y, block.z, thread.x, thread.y, thread.z, grid_.program.ops[op].line, what);
}

}  // namespace lockstep::engine::cpu
