#include "engine/cpu_driver/device_memory.h"

#include <algorithm>
#include <utility>

#include "base/memory_limit.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

uint32_t heap_blocks(uint64_t size) {
  return static_cast<uint32_t>(ceil_div(size, DeviceMemory::alignment));
}

}  // namespace

uint64_t DeviceMemory::allocate(CUcontext context, uint64_t size) {
  require(size != 0);
  require(size <= available(), CUDA_ERROR_OUT_OF_MEMORY);
  // Under `ulimit -v`, the heap leaves addresses for the memory behind it.
  static const uint64_t heap_bytes = std::min(capacity, address_space_limit().value_or(UINT64_MAX) / 2);
  if (!heap_) heap_.emplace(heap_bytes, AddressClaim::Use::device);
  const uint32_t first = heap_blocks_.allocate(heap_blocks(size));
  Memory memory;
  try {
    require(fits(first * alignment, size, heap_bytes), CUDA_ERROR_OUT_OF_MEMORY);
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
  if (kind == Region::Kind::managed && size > Mirrors::largest) {
    fail<Unsupported>("the CPU driver's managed allocations hold at most {} bytes", Mirrors::largest);
  }
  auto claim = std::make_shared<AddressClaim>(size, AddressClaim::Use::host);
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
  if (memory.size <= Mirrors::largest) {
    region.memory = resources_.create_buffer(memory.address, memory.size);
    mirrors_.add(region.memory.id, memory.address, memory.size);
  }
  regions_.emplace(memory.address, std::move(region));
}

Memory DeviceMemory::add_variable(trace::ModuleId module, const std::string& name, CUcontext context,
                                  bool is_managed) {
  const Memory memory = resources_.bind_variable(module, name);
  Region& region = regions_[memory.address] = {Region::Kind::variable, context, memory};
  if (!is_managed || memory.size == 0) return memory;
  // The engine leaves a gap after each variable, so no two share one of the host's pages.
  const uint64_t start = round_down(memory.address, 4096);
  region.kind = Region::Kind::managed_variable;
  region.claim =
      std::make_shared<AddressClaim>(memory.address + memory.size - start, AddressClaim::Use::host, start);
  engine_.read(memory.id, 0, {reinterpret_cast<uint8_t*>(memory.address), memory.size});
  mirrors_.add(memory.id, memory.address, memory.size);
  return memory;
}

void DeviceMemory::add_external(CUcontext context, const std::shared_ptr<AddressClaim>& file,
                                uint64_t address, uint64_t size) {
  if (size > Mirrors::largest)
    fail<Unsupported>("the CPU driver maps at most {} bytes of external memory", Mirrors::largest);
  add_host_region({Region::Kind::external, context, {0, size, address}, file});
}

const Region* DeviceMemory::region_at(uint64_t address) const {
  const auto found = at_or_before(regions_, address);
  const bool holds = found != regions_.end() && address - found->first < found->second.memory.size;
  return holds ? &found->second : nullptr;
}

void DeviceMemory::remove(uint64_t address) {
  const Region& region = regions_.at(address);
  mirrors_.remove(region.memory.id);
  if (region.kind == Region::Kind::variable || region.kind == Region::Kind::managed_variable) {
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

CUarray DeviceMemory::create_array(CUcontext context, const trace::ArrayShape& shape,
                                   std::optional<trace::Level> level) {
  require(shape.bytes() <= available(), CUDA_ERROR_OUT_OF_MEMORY);
  const Memory memory = resources_.create_array(shape, level);
  CUarray array = arrays_.add({context, memory});
  arrays_.at(array).memory.array = array;
  used_ += memory.size;
  resources_.scribble(memory.id, 0, memory.size);
  return array;
}

void DeviceMemory::remove_array(CUarray array) {
  const Memory& memory = arrays_.at(array).memory;
  mirrors_.remove(memory.id);
  resources_.destroy(memory);
  used_ -= memory.size;
  arrays_.remove(array);
}

void DeviceMemory::destroy_array(CUarray array) {
  require(arrays_.at(array).memory.mipmap == nullptr);
  remove_array(array);
}

CUmipmappedArray DeviceMemory::create_mipmap(CUcontext context, const trace::ArrayShape& shape,
                                             uint32_t levels, const std::shared_ptr<AddressClaim>& file,
                                             uint64_t address) {
  CUmipmappedArray mipmap = mipmaps_.add({context, {}, file});
  try {
    for (uint32_t index = 0; index < levels; ++index) {
      CUarray array = create_array(context, shape.level(index), trace::Level{index, levels});
      mipmaps_.at(mipmap).levels.push_back(array);
      Memory& memory = arrays_.at(array).memory;
      memory.mipmap = mipmap;
      memory.levels = levels;
      if (file) mirrors_.add(memory.id, std::exchange(address, address + memory.size), memory.size);
    }
  } catch (...) {
    destroy_mipmap(mipmap);
    throw;
  }
  return mipmap;
}

CUarray DeviceMemory::level_of(CUmipmappedArray mipmap, uint32_t index) const {
  require(index < mipmaps_.at(mipmap).levels.size());
  return mipmaps_.at(mipmap).levels[index];
}

void DeviceMemory::destroy_mipmap(CUmipmappedArray mipmap) {
  for (CUarray array : mipmaps_.at(mipmap).levels) remove_array(array);
  mipmaps_.remove(mipmap);
}

void DeviceMemory::remove_all_of(CUcontext context) {
  for (CUmipmappedArray mipmap : mipmaps_.owned_by(context)) destroy_mipmap(mipmap);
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

template <class Operation>
void DeviceMemory::coherently(trace::ResourceId first, trace::ResourceId second, const Operation& operation) {
  for (const trace::ResourceId id : {first, second}) mirrors_.from_host(id);
  const std::vector<AliasGroup> aliases = mapped_.alias_groups();
  const auto publish = [&] {
    for (const AliasGroup& group : aliases) group.merge();
    for (const trace::ResourceId id : {first, second}) mirrors_.to_host(id);
  };
  try {
    operation();
  } catch (...) {
    publish();
    throw;
  }
  publish();
}

void DeviceMemory::copy(const CUDA_MEMCPY3D& copy) {
  const Transfer transfer = translated([&] { return to_transfer(copy, *this); });
  const trace::Copy& box = transfer.copy;
  if (box.extent.bytes() == 0) return;
  Bytes packed(box.from.on_host() || box.to.on_host() ? box.extent.bytes() : 0);
  if (box.from.on_host()) pack(transfer.host_from, box.extent, packed);
  if (!box.from.on_host() || !box.to.on_host()) {
    coherently(box.from.resource, box.to.resource, [&] { engine_.copy(box, packed); });
  }
  if (box.to.on_host()) unpack(packed, box.extent, transfer.host_to);
}

void DeviceMemory::fill(const trace::Fill& fill) {
  if (fill.extent.bytes() == 0) return;
  coherently(fill.to.resource, 0, [&] { engine_.fill(fill); });
}

void DeviceMemory::launch(const trace::Kernel& kernel, const trace::Launch& launch) {
  coherently(Mirrors::all, 0, [&] { engine_.launch(kernel, launch); });
}

}  // namespace lockstep::engine::cpu::libcuda
