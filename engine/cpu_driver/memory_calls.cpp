// Linear memory, on the device and on the host, and the virtual-memory calls.

#include <algorithm>

#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

using Kind = Region::Kind;

uint64_t address_of(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

const Region& region_holding(const State& state, uint64_t address,
                             CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  const Region* region = state.memory.region_at(address);
  if (region == nullptr) throw Refusal(otherwise);
  return *region;
}

void free_region(State& state, uint64_t address, std::initializer_list<Kind> kinds) {
  if (address == 0 || state.graphs.release(address)) return;
  const Region& region = region_holding(state, address);
  require(region.memory.address == address && std::ranges::find(kinds, region.kind) != kinds.end());
  state.usable(region.context);
  state.memory.remove(address);
}

uint64_t device_pointer(const Region& region, uint64_t address) {
  if (region.memory.id == 0) {
    fail<Unsupported>("the CPU driver's kernels reach host ranges of at most {} bytes", Mirrors::largest);
  }
  return address;
}

void require_device_location(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  require_device(location.id);
}

void require_device_memory(const CUmemAllocationProp* properties) {
  require(required(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
  require_device_location(properties->location);
}

}  // namespace

void cuMemAllocAsync(State& state, CUcontext context, CUdeviceptr* address, size_t size, CUstream stream) {
  require(address != nullptr);
  *address = state.memory.allocate(context, size);
  if (state.graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, AllocationNode{*address, size}))
    state.graphs.allocations[*address] = false;
}

// Pools differ only in when they give memory back, so all allocate from the one heap.

void cuMemPoolCreate(State& state, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  require(pool != nullptr && required(properties).allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
  require_device_location(properties->location);
  *pool = state.pools.add({});
}

void cuMemPoolDestroy(State& state, CUmemoryPool pool) {
  require(pool != state.default_pool);
  state.pools.remove(pool);
}

void cuDeviceGetDefaultMemPool(State& state, CUmemoryPool* pool, CUdevice) {
  required(pool) = state.default_pool;
}

void cuMemAllocFromPoolAsync(State& state, CUdeviceptr* address, size_t size, CUmemoryPool pool,
                             CUstream stream) {
  state.pools.at(pool, CUDA_ERROR_INVALID_VALUE);
  cuMemAllocAsync(state, state.usable_context(stream), address, size, stream);
}

void cuMemAlloc(State& state, CUcontext context, CUdeviceptr* address, size_t size) {
  state.graphs.require_harmless();
  cuMemAllocAsync(state, context, address, size, nullptr);
}

void cuMemAllocPitch(State& state, CUcontext context, CUdeviceptr* address, size_t* pitch, size_t width,
                     size_t height, unsigned element_size) {
  require(address != nullptr && pitch != nullptr && width != 0 && height != 0);
  require(element_size == 4 || element_size == 8 || element_size == 16);
  require(width <= DeviceMemory::capacity / height, CUDA_ERROR_OUT_OF_MEMORY);
  *pitch = round_up(width, DeviceMemory::alignment);
  *address = state.memory.allocate(context, *pitch * height);
}

void cuMemAllocManaged(State& state, CUcontext context, CUdeviceptr* address, size_t size, unsigned flags) {
  require(address != nullptr && (flags == 1 || flags == 2));
  *address = state.memory.allocate_on_host(context, size, Kind::managed);
}

void cuMemFree(State& state, CUdeviceptr address) {
  free_region(state, address, {Kind::allocation, Kind::managed, Kind::external});
}

void cuMemFreeAsync(State& state, CUcontext, CUdeviceptr address, CUstream stream) {
  require(!state.graphs.captured_streams.contains(stream) || state.graphs.allocations.contains(address));
  if (!state.graphs.capture(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, FreeNode{address}))
    free_region(state, address, {Kind::allocation});
}

void cuMemGetInfo(State& state, CUcontext, size_t* available, size_t* total) {
  give(available, state.memory.available());
  give(total, DeviceMemory::capacity);
}

void cuMemGetAddressRange(State& state, CUcontext, CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  const Memory& memory = region_holding(state, address, CUDA_ERROR_NOT_FOUND).memory;
  give(start, memory.address);
  give(size, memory.size);
}

void cuPointerGetAttribute(State& state, void* value, CUpointer_attribute id, CUdeviceptr address) {
  require(value != nullptr);
  const std::optional<Memory> mapped = state.memory.mapped().find(address);
  const Region virtual_region{.memory = mapped.value_or(Memory{})};
  const Region& region = mapped ? virtual_region : region_holding(state, address);
  const bool managed = region.is_managed();
  switch (id) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return store(value, region.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store(value, region.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return store(value, device_pointer(region, address));
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      require(region.on_host() || managed);
      return store(value, address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return store(value, managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store(value, mapped ? 0 : state.contexts.at(region.context).device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store(value, region.memory.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store(value, region.memory.size);
    default: fail<Unsupported>("the CPU driver has no pointer attribute {}", static_cast<unsigned>(id));
  }
}

void cuMemHostAlloc(State& state, CUcontext context, void** pointer, size_t size, unsigned flags) {
  require(pointer != nullptr && flags < 8);
  *pointer = reinterpret_cast<void*>(state.memory.allocate_on_host(context, size, Kind::pinned));
}

void cuMemAllocHost(State& state, CUcontext context, void** pointer, size_t size) {
  cuMemHostAlloc(state, context, pointer, size, 0);
}

void cuMemFreeHost(State& state, void* pointer) {
  free_region(state, address_of(pointer), {Kind::pinned});
}

void cuMemHostRegister(State& state, CUcontext context, void* pointer, size_t size, unsigned flags) {
  require(flags < 16);
  state.memory.register_host(context, address_of(pointer), size);
}

/// Works after a fault too: the program is about to free what the mirror would go on reading.
void cuMemHostUnregister(State& state, void* pointer) {
  const Region& region = region_holding(state, address_of(pointer), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(region.kind == Kind::registered && region.memory.address == address_of(pointer));
  state.memory.remove(address_of(pointer));
}

void cuMemHostGetDevicePointer(State& state, CUcontext, CUdeviceptr* address, void* pointer, unsigned flags) {
  const Region& region = region_holding(state, address_of(pointer));
  require(flags == 0 && (region.on_host() || region.is_managed()));
  required(address) = device_pointer(region, address_of(pointer));
}

void cuMemGetAllocationGranularity(State&, size_t* granularity, const CUmemAllocationProp* properties,
                                   CUmemAllocationGranularity_flags option) {
  require_device_memory(properties);
  require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  required(granularity) = VirtualMemory::granularity;
}

void cuMemAddressReserve(State& state, CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr wish,
                         unsigned long long flags) {
  require(address != nullptr && flags == 0);
  *address = state.memory.mapped().reserve(size, alignment, wish);
}

void cuMemAddressFree(State& state, CUdeviceptr address, size_t size) {
  state.memory.mapped().free(address, size);
}

void cuMemCreate(State& state, CUmemGenericAllocationHandle* handle, size_t size,
                 const CUmemAllocationProp* properties, unsigned long long flags) {
  require(handle != nullptr && flags == 0);
  require_device_memory(properties);
  require(size <= state.memory.available(), CUDA_ERROR_OUT_OF_MEMORY);
  *handle = state.memory.mapped().create(size);
}

void cuMemRelease(State& state, CUmemGenericAllocationHandle handle) {
  state.memory.mapped().release(handle);
}

void cuMemMap(State& state, CUdeviceptr address, size_t size, size_t offset,
              CUmemGenericAllocationHandle handle, unsigned long long flags) {
  require(flags == 0);
  require(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
  state.memory.mapped().map(address, size, handle);
}

void cuMemUnmap(State& state, CUdeviceptr address, size_t size) {
  state.memory.mapped().unmap(address, size);
}

void cuMemSetAccess(State& state, CUdeviceptr address, size_t size, const CUmemAccessDesc* access,
                    size_t count) {
  require(access != nullptr && count != 0);
  for (const CUmemAccessDesc& wanted : std::span(access, count)) {
    require_device_location(wanted.location);
    if (wanted.flags == CU_MEM_ACCESS_FLAGS_PROT_READ)
      fail<Unsupported>("the CPU driver has no read-only memory");
    state.memory.mapped().set_access(address, size, wanted.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  }
}

}  // namespace lockstep::engine::cpu::libcuda
