#include "engine/cpu/special_registers.h"

#include <utility>

#include "engine/cpu/warp.h"

namespace lockstep::engine::cpu {
namespace {

/// An H100's.
constexpr uint32_t multiprocessors = 132;
constexpr uint32_t warps_per_multiprocessor = 64;

using trace::Dim3;

template <class Read>
constexpr SpecialReader of_warp(Read /*read*/) {
  return [](Warp& warp, Slot slot) { warp.narrow(slot).fill(Read{}(warp)); };
}

template <class Read>
constexpr SpecialReader of_lane(Read /*read*/) {
  return [](Warp& warp, Slot slot) {
    for (uint32_t lane = 0; lane < warp_size; ++lane) warp.narrow(slot)[lane] = Read{}(lane);
  };
}

template <uint32_t Dim3::*Axis>
void thread_index(Warp& warp, Slot slot) {
  const Dim3 size = warp.grid().launch.block;
  Lanes<uint32_t>& lanes = warp.narrow(slot);
  Dim3 thread = position_in(size, warp.first_thread());
  if (thread.x + warp_size <= size.x) {
    for (uint32_t lane = 0; lane < warp_size; ++lane)
      lanes[lane] = thread.*Axis + (Axis == &Dim3::x ? lane : 0);
    return;
  }
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    lanes[lane] = thread.*Axis;
    if (++thread.x == size.x) thread = position_in(size, warp.first_thread() + lane + 1);
  }
}

uint64_t grid_workspace(const Warp& warp) {
  return warp.grid().launch.cooperative ? Heap::grid_workspace : 0;
}

constexpr std::pair<std::string_view, SpecialReader> readers[] = {
    {"%tid.x", thread_index<&Dim3::x>},
    {"%tid.y", thread_index<&Dim3::y>},
    {"%tid.z", thread_index<&Dim3::z>},
    {"%ntid.x", of_warp([](Warp& warp) { return warp.grid().launch.block.x; })},
    {"%ntid.y", of_warp([](Warp& warp) { return warp.grid().launch.block.y; })},
    {"%ntid.z", of_warp([](Warp& warp) { return warp.grid().launch.block.z; })},
    {"%ctaid.x", of_warp([](Warp& warp) { return warp.block().index().x; })},
    {"%ctaid.y", of_warp([](Warp& warp) { return warp.block().index().y; })},
    {"%ctaid.z", of_warp([](Warp& warp) { return warp.block().index().z; })},
    {"%nctaid.x", of_warp([](Warp& warp) { return warp.grid().launch.grid.x; })},
    {"%nctaid.y", of_warp([](Warp& warp) { return warp.grid().launch.grid.y; })},
    {"%nctaid.z", of_warp([](Warp& warp) { return warp.grid().launch.grid.z; })},
    {"%laneid", of_lane([](uint32_t lane) { return lane; })},
    {"%lanemask_eq", of_lane([](uint32_t lane) { return 1U << lane; })},
    {"%lanemask_lt", of_lane([](uint32_t lane) { return ~(all_lanes << lane); })},
    {"%lanemask_le", of_lane([](uint32_t lane) { return ~(all_lanes << lane << 1); })},
    {"%lanemask_gt", of_lane([](uint32_t lane) { return all_lanes << lane << 1; })},
    {"%lanemask_ge", of_lane([](uint32_t lane) { return all_lanes << lane; })},
    {"%dynamic_smem_size", of_warp([](Warp& warp) { return warp.grid().launch.shared_bytes; })},
    {"%total_smem_size",
     of_warp([](Warp& warp) { return round_up(warp.block().shared_memory().size(), 128); })},
    {"%warpid", of_warp([](Warp& warp) { return warp.first_thread() / warp_size; })},
    {"%nwarpid", of_warp([](Warp&) { return warps_per_multiprocessor; })},
    {"%smid", of_warp([](Warp& warp) { return warp.block().index().x % multiprocessors; })},
    {"%nsmid", of_warp([](Warp&) { return multiprocessors; })},
    {"%gridid", of_warp([](Warp&) { return 1; })},
    // Cooperative groups find the memory for a grid's barrier here.
    {"%envreg1", of_warp([](Warp& warp) { return static_cast<uint32_t>(grid_workspace(warp) >> 32); })},
    {"%envreg2", of_warp([](Warp& warp) { return static_cast<uint32_t>(grid_workspace(warp)); })},
};

}  // namespace

SpecialReader find_special_register(std::string_view name) {
  for (const auto& [known, read] : readers) {
    if (known == name) return read;
  }
  return nullptr;
}

bool varies_on_hardware(std::string_view name) {
  return is_clock(name) || name == "%warpid" || name == "%nwarpid" || name == "%smid" || name == "%nsmid" ||
         name == "%gridid" || name == "%total_smem_size";
}

bool is_clock(std::string_view name) {
  return name.starts_with("%clock") || name.starts_with("%globaltimer");
}

}  // namespace lockstep::engine::cpu
