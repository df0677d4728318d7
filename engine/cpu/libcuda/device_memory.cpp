#include "engine/cpu/libcuda/device_memory.h"

#include <algorithm>

namespace lockstep::engine::cpu::libcuda {
namespace {

uint32_t heap_blocks(uint64_t size) {
  return static_cast<uint32_t>(ceil_div(size, DeviceMemory::alignment));
}

uint8_t* host_pointer(const Region& region) {
  return reinterpret_cast<uint8_t*>(region.memory.address);
}

}  // namespace

uint64_t DeviceMemory::allocate(CUcontext context, uint64_t size) {
  require(size != 0);
  require(size <= available(), CUDA_ERROR_OUT_OF_MEMORY);
  if (!heap_) heap_.emplace(capacity, AddressClaim::Use::device);
  const uint32_t first = heap_blocks_.allocate(heap_blocks(size));
  Memory memory;
  try {
    require(fits(first * alignment, size, capacity), CUDA_ERROR_OUT_OF_MEMORY);
    memory = resources_.create_buffer(heap_->start() + first * alignment, size);
  } catch (...) {
    heap_blocks_.release(first, heap_blocks(size));
    throw;
  }
  regions_.emplace(memory.address, Region{Region::Kind::allocation, context, memory});
  used_ += size;
  resources_.scribble(memory.id, 0, size);
  return memory.address;
}

uint64_t DeviceMemory::allocate_on_host(CUcontext context, uint64_t size, Region::Kind kind) {
  require(size != 0);
  require(size <= capacity, CUDA_ERROR_OUT_OF_MEMORY);
  if (kind == Region::Kind::managed && size > largest_mirror) {
    fail<Unsupported>("the CPU driver's managed allocations hold at most {} bytes", largest_mirror);
  }
  auto claim = std::make_unique<AddressClaim>(size, AddressClaim::Use::host);
  const uint64_t address = claim->start();
  add_host_region({kind, context, {0, size, address}, std::move(claim)});
  return address;
}

void DeviceMemory::register_host(CUcontext context, uint64_t address, uint64_t size) {
  require(address != 0 && size != 0 && fits(address, size, UINT64_MAX));
  const auto last = at_or_before(regions_, address + size - 1);
  if (last != regions_.end() && last->first + last->second.memory.size > address) {
    const bool again = last->second.kind == Region::Kind::registered;
    throw Refusal(again ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_INVALID_VALUE);
  }
  add_host_region({Region::Kind::registered, context, {0, size, address}});
}

void DeviceMemory::add_host_region(Region region) {
  const Memory memory = region.memory;
  if (memory.size <= largest_mirror) {
    region.mirrored.resize(memory.size);
    region.memory = resources_.create_buffer(memory.address, memory.size);
  }
  regions_.emplace(memory.address, std::move(region));
}

Memory DeviceMemory::add_variable(trace::ModuleId module, const std::string& name, CUcontext context) {
  const Memory memory = resources_.bind_variable(module, name);
  regions_.emplace(memory.address, Region{Region::Kind::variable, context, memory});
  return memory;
}

const Region* DeviceMemory::region_at(uint64_t address) const {
  const auto found = at_or_before(regions_, address);
  const bool holds = found != regions_.end() && address - found->first < found->second.memory.size;
  return holds ? &found->second : nullptr;
}

void DeviceMemory::remove(uint64_t address) {
  const Region& region = regions_.at(address);
  if (region.kind == Region::Kind::variable) {
    resources_.destroy(region.memory);
  } else if (region.memory.id != 0) {
    resources_.destroy_buffer(region.memory);
  }
  if (region.kind == Region::Kind::allocation) {
    const auto first = static_cast<uint32_t>((address - heap_->start()) / alignment);
    heap_blocks_.release(first, heap_blocks(region.memory.size));
    used_ -= region.memory.size;
  }
  regions_.erase(address);
  if (heap_blocks_.end() == 0) heap_.reset();
}

CUarray DeviceMemory::create_array(CUcontext context, const trace::ArrayShape& shape) {
  require(shape.bytes() <= available(), CUDA_ERROR_OUT_OF_MEMORY);
  const Memory memory = resources_.create_array(shape);
  CUarray array = arrays_.add({context, memory});
  arrays_.at(array).memory.array = array;
  used_ += memory.size;
  resources_.scribble(memory.id, 0, memory.size);
  return array;
}

void DeviceMemory::destroy_array(CUarray array) {
  const Memory& memory = arrays_.at(array).memory;
  resources_.destroy(memory);
  used_ -= memory.size;
  arrays_.remove(array);
}

void DeviceMemory::remove_all_of(CUcontext context) {
  for (CUarray array : arrays_.owned_by(context)) destroy_array(array);
  for (auto next = regions_.begin(); next != regions_.end();) {
    const auto& [address, region] = *next++;
    if (region.context == context) remove(uint64_t{address});
  }
}

std::optional<Memory> DeviceMemory::find(CUdeviceptr address) const {
  const Region* region = region_at(address);
  if (region == nullptr) return mapped_.find(address);
  return region->memory.id == 0 ? std::nullopt : std::optional(region->memory);
}

std::optional<Memory> DeviceMemory::find(CUarray array) const {
  return arrays_.at(array).memory;
}

void DeviceMemory::update_mirror(Region& region) {
  if (std::memcmp(region.mirrored.data(), host_pointer(region), region.mirrored.size()) == 0) return;
  std::memcpy(region.mirrored.data(), host_pointer(region), region.mirrored.size());
  engine_.write(region.memory.id, 0, region.mirrored);
}

/// Writes only the bytes that the device changed: other threads may be writing the rest.
void DeviceMemory::update_host(Region& region) {
  Bytes now(region.mirrored.size());
  engine_.read(region.memory.id, 0, now);
  if (now == region.mirrored) return;
  uint8_t* host = host_pointer(region);
  for (size_t i = 0; i < now.size(); ++i) {
    if (now[i] != region.mirrored[i]) host[i] = now[i];
  }
  region.mirrored = std::move(now);
}

template <class Wanted, class Operation>
void DeviceMemory::with_mirrors(const Wanted& wanted, const Operation& operation) {
  const auto for_each_mirror = [&](void (DeviceMemory::*update)(Region&)) {
    for (auto& [address, region] : regions_) {
      if (!region.mirrored.empty() && wanted(region.memory.id)) (this->*update)(region);
    }
  };
  for_each_mirror(&DeviceMemory::update_mirror);
  try {
    operation();
  } catch (...) {
    for_each_mirror(&DeviceMemory::update_host);
    throw;
  }
  for_each_mirror(&DeviceMemory::update_host);
}

void DeviceMemory::copy(const CUDA_MEMCPY3D& copy) {
  const Transfer transfer = translated([&] { return to_transfer(copy, *this); });
  const trace::Copy& box = transfer.copy;
  if (box.extent.bytes() == 0) return;
  Bytes packed(box.from.on_host() || box.to.on_host() ? box.extent.bytes() : 0);
  if (box.from.on_host()) pack(transfer.host_from, box.extent, packed);
  if (!box.from.on_host() || !box.to.on_host()) {
    with_mirrors([&](trace::ResourceId id) { return id == box.from.resource || id == box.to.resource; },
                 [&] { engine_.copy(box, packed); });
  }
  if (box.to.on_host()) unpack(packed, box.extent, transfer.host_to);
}

void DeviceMemory::fill(const trace::Fill& fill) {
  if (fill.extent.bytes() == 0) return;
  with_mirrors([&](trace::ResourceId id) { return id == fill.to.resource; }, [&] { engine_.fill(fill); });
}

void DeviceMemory::launch(const trace::Kernel& kernel, const trace::Launch& launch) {
  with_mirrors([](trace::ResourceId) { return true; }, [&] { engine_.launch(kernel, launch); });
}

}  // namespace lockstep::engine::cpu::libcuda
