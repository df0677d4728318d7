#include "capture/interposer/graphs/graph_memory.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

template <class Map>
std::optional<CUdeviceptr> look_up(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

CUdeviceptr GraphMemory::add(const AllocationNode& node) {
  CUdeviceptr address = substitute_for(node).value_or(0);
  CUcontext context = nullptr;
  LOCKSTEP_CU(driver_, cuCtxGetCurrent, &context);
  if (address == 0) LOCKSTEP_CU(driver_, cuMemAlloc, &address, node.size);
  const std::lock_guard lock(mutex_);
  substitutes_.try_emplace(address, Substitute{context, node.address});
  return latest_[node.address] = by_node_[{node.address, node.size}] = address;
}

void GraphMemory::forget(CUcontext context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(substitutes_, [&](const auto& entry) { return entry.second.context == context; });
  const auto is_gone = [&](const auto& entry) { return !substitutes_.contains(entry.second); };
  std::erase_if(by_node_, is_gone);
  std::erase_if(latest_, is_gone);
  std::erase_if(allocated_, is_gone);
}

std::optional<CUdeviceptr> GraphMemory::substitute_for(const AllocationNode& node) const {
  const std::lock_guard lock(mutex_);
  return look_up(by_node_, {node.address, node.size});
}

std::optional<CUdeviceptr> GraphMemory::original(CUdeviceptr address) const {
  const std::lock_guard lock(mutex_);
  const auto found = substitutes_.find(address);
  return found == substitutes_.end() ? std::nullopt : std::optional(found->second.original);
}

CUdeviceptr GraphMemory::latest(CUdeviceptr address) const {
  const std::lock_guard lock(mutex_);
  return look_up(latest_, address).value_or(address);
}

CUdeviceptr GraphMemory::allocate(const AllocationNode& node) {
  const std::lock_guard lock(mutex_);
  return allocated_[node.address] = by_node_.at({node.address, node.size});
}

bool GraphMemory::is_allocated(CUdeviceptr address) const {
  const std::lock_guard lock(mutex_);
  return allocated_.contains(address);
}

std::optional<CUdeviceptr> GraphMemory::release(CUdeviceptr address) {
  const std::lock_guard lock(mutex_);
  const auto released = allocated_.extract(address);
  return released ? std::optional(released.mapped()) : std::nullopt;
}

}  // namespace lockstep::capture
