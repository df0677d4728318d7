// The threads' stacks. A register has one slot, so a recursive call saves those of its callee.

#include <algorithm>
#include <utility>

#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {
namespace {

constexpr uint64_t stack_limit = 512 << 10;
constexpr size_t call_depth_limit = 1024;
constexpr size_t saved_register_limit = 1 << 18;

}  // namespace

void Warp::call(const CallSite& site, Slot callees) {
  take_step(grid_.program.ops.size());
  stacks_used_ = true;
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
  Bytes& local = threads_[lane].local;
  std::vector<Call>& calls = threads_[lane].calls;
  Call call{&site, callee, running_.next, static_cast<uint32_t>(local.size())};
  const uint64_t frame = round_up(local.size(), routine.frame_alignment);
  if (frame + routine.frame_size > stack_limit || calls.size() == call_depth_limit ||
      calls.size() * routine.registers.size() > saved_register_limit) {
    fault(lane, "overflows its stack");
  }
  const bool recursive =
      std::ranges::any_of(calls, [&](const Call& outer) { return outer.callee == callee; });
  const uint64_t call_bytes = sizeof(Call) + (recursive ? routine.registers.size() * sizeof(uint64_t) : 0);
  reserve_stack(lane, frame + routine.frame_size + (calls.size() + 1) * call_bytes);
  local.resize(frame + routine.frame_size, block_.junk(Conditions::junk_local));

  const uint64_t caller_frame = wide_[grid_.program.routines[site.caller].frame][lane];
  for (size_t i = 0; i < site.arguments.size(); ++i) {
    std::copy_n(local.data() + caller_frame + site.arguments[i].offset, site.arguments[i].size,
                local.data() + frame + routine.parameters[i].offset);
  }
  if (recursive) {
    call.saved.reserve(routine.registers.size());
    for (const auto& [slot, is_wide] : routine.registers) {
      call.saved.push_back(is_wide ? wide_[slot][lane] : narrow_[slot][lane]);
    }
  }
  wide_[routine.frame][lane] = frame;
  calls.push_back(std::move(call));
}

uint32_t Warp::leave(uint32_t lane) {
  Bytes& local = threads_[lane].local;
  std::vector<Call>& calls = threads_[lane].calls;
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

void Warp::resize_stack(uint32_t lane, uint32_t routine, uint64_t size) {
  const Routine& running = grid_.program.routines[routine];
  if (size > stack_limit) fault(lane, "overflows its stack");
  if (size < wide_[running.frame][lane] + running.frame_size)
    fault(lane, "cuts its stack below its own frame");
  stacks_used_ = true;
  reserve_stack(lane, size);
  threads_[lane].local.resize(size, block_.junk(Conditions::junk_local));
}

void Warp::reserve_stack(uint32_t lane, uint64_t bytes) {
  bytes -= grid_.program.routines[0].frame_size;
  uint64_t& peak = threads_[lane].peak;
  if (bytes <= peak) return;
  const uint64_t more = bytes - std::exchange(peak, bytes);
  stack_bytes_ += more;
  if (!grid_.budget.take_stack(more)) {
    refuse(fmt::format("the stacks of its threads need more than the cpu engine's {} MiB",
                       grid_.budget.stack_limit() >> 20));
  }
}

}  // namespace lockstep::engine::cpu
