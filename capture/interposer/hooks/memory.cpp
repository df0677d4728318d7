// The hooks of calls that allocate, map or free memory.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

using trace::MemoryKind;

/// External memory is left as it is: its first sweep makes an input of what it holds.
LiveResource& add(Recording& recording, Context& context, const trace::Resource& resource,
                  CUarray array = nullptr) {
  LiveResource& added = recording.resources.add(context, resource, array);
  if (resource.memory != MemoryKind::external && !recording.outbox.is_blind()) context.zero(added.memory);
  return added;
}

void add_buffer(Call& call, const CUdeviceptr* address, trace::Resource buffer) {
  record_creation(call, [&](Recording& recording, Context& context) {
    buffer.address = *address;
    if (buffer.size != 0) add(recording, context, buffer);
  });
}

trace::Resource array_of(const trace::ArrayShape& shape) {
  return {.kind = trace::ResourceKind::array, .size = shape.bytes(), .shape = shape};
}

template <class Descriptor>
void create_array(Call& call, CUarray* array, const Descriptor* descriptor) {
  record_creation(call, [&](Recording& recording, Context& context) {
    add(recording, context, array_of(to_shape(*descriptor)), *array);
  });
}

/// Returns the id of level 0, and the bytes in all levels.
std::pair<trace::ResourceId, uint64_t> add_mipmap(Recording& recording, Context& context,
                                                  CUmipmappedArray mipmap,
                                                  const CUDA_ARRAY3D_DESCRIPTOR& descriptor, uint32_t wanted,
                                                  MemoryKind kind) {
  const trace::ArrayShape shape = to_shape(descriptor);
  std::vector<CUarray> arrays(level_count(shape, wanted));
  const auto count = static_cast<uint32_t>(arrays.size());
  for (uint32_t index = 0; index < count; ++index)
    LOCKSTEP_CU(recording.driver, cuMipmappedArrayGetLevel, &arrays[index], mipmap, index);
  uint64_t bytes = 0;
  for (uint32_t index = 0; index < count; ++index) {
    trace::Resource level = array_of(shape.level(index));
    level.memory = kind;
    level.level = {index, count};
    bytes += add(recording, context, level, arrays[index]).memory.size;
  }
  // Only now, so that no texture ever names a mipmap of which the trace lacks a level.
  for (CUarray array : arrays) {
    Memory& memory = recording.resources.at(recording.resources.find(array)->id).memory;
    memory.mipmap = mipmap;
    memory.levels = count;
  }
  return {recording.resources.find(arrays[0])->id, bytes};
}

/// Nothing would tell replay that two resources are the same memory.
void claim_external(Recording& recording, CUexternalMemory memory, trace::ResourceId id, uint64_t offset,
                    uint64_t size) {
  auto& ranges = recording.external_ranges[memory];
  std::erase_if(ranges, [&](const auto& entry) { return !recording.resources.live().contains(entry.first); });
  for (const auto& [other, range] : ranges) {
    if (range.first < offset + size && offset < range.first + range.second)
      fail<Unsupported>("it maps external memory that is mapped already");
  }
  ranges[id] = {offset, size};
}

template <class T>
T pointer_attribute(const Driver& driver, CUpointer_attribute attribute, CUdeviceptr address) {
  T value{};
  LOCKSTEP_CU(driver, cuPointerGetAttribute, &value, attribute, address);
  return value;
}

/// The memory exists only from its place in the stream on, so that is where it is zeroed.
void allocate_in_stream(Call& call, CUdeviceptr* address, size_t size, CUstream stream, bool from_any_pool) {
  if (allocate_in_graph(call, address, size, stream)) return;
  stream = call.resolve(stream);
  const auto work = [&](Recording& recording, Context& context) {
    if (size == 0) return;
    const Driver& driver = recording.driver;
    if (from_any_pool &&
        (pointer_attribute<CUmemorytype>(driver, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, *address) !=
             CU_MEMORYTYPE_DEVICE ||
         pointer_attribute<unsigned>(driver, CU_POINTER_ATTRIBUTE_IS_MANAGED, *address) != 0 ||
         pointer_attribute<int>(driver, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, *address) != context.device())) {
      fail<Unsupported>("its pool is not on the stream's device");
    }
    recording.resources.add(context, {.size = size, .address = *address});
    if (recording.outbox.is_blind()) return;
    LOCKSTEP_CU(driver, cuMemsetD8Async, *address, 0, size, stream);
    // The next sweep may be on another stream.
    if (recording.goldens.sweeps_steps()) LOCKSTEP_CU(driver, cuStreamSynchronize, stream);
  };
  record_creation(call, work, stream);
}

template <class Handle>
void free_memory(Call& call, Handle handle) {
  record(call, [&](Recording& recording) {
    const std::optional<Memory> memory = recording.pinned.find(handle);
    const bool is_freed = memory && !memory->is_mapping && memory->mipmap == nullptr;
    if (is_freed) recording.goldens.sweep_before_use(call.symbol(), {memory->id});
    if (call.succeeds() && is_freed) recording.resources.remove(memory->id);
  });
}

/// As record_or_go_blind(), for a call that may put the mappings in a range out of the recorder's sight.
template <class Work>
void record_unmapping(Call& call, CUdeviceptr address, size_t size, const Work& work) {
  record(call, [&](Recording& recording) {
    recording.goldens.sweep_before_use(call.symbol(), recording.resources.within(address, size));
    if (call.succeeds()) recording.outbox.or_go_blind(call.symbol(), "", [&] { work(recording); });
  });
}

template <class Work>
void record_mapping(Call& call, const Work& work) {
  record_or_go_blind(call, [&](Recording& recording) { work(recording.mappings); });
}

}  // namespace

void pin(Call& call, void* const* start, size_t size) {
  record_creation(
      call, [&](Recording& recording, Context& context) { recording.pinned.add(context, *start, size); });
}

void unpin(Call& call, const void* start) {
  record_success(call, [&](Recording& recording) { recording.pinned.remove(start); });
}

// clang-format off
void cuMemAlloc(Call& call, CUdeviceptr* address, size_t size) { add_buffer(call, address, {.size = size}); }
void cuArrayCreate(Call& call, CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) { create_array(call, array, shape); }
void cuArray3DCreate(Call& call, CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) { create_array(call, array, shape); }
void cuArrayDestroy(Call& call, CUarray array) { free_memory(call, array); }

void cuMemHostRegister(Call& call, void* start, size_t size, unsigned) { pin(call, &start, size); }
// clang-format on

void free_buffer(Call& call, CUdeviceptr address, std::optional<CUstream> stream) {
  if (!free_in_graph(call, address, stream)) free_memory(call, address);
}

void cuMemAllocPitch(Call& call, CUdeviceptr* address, size_t* pitch, size_t width, size_t height, unsigned) {
  record_creation(call, [&](Recording& recording, Context& context) {
    if (*pitch * height == 0) return;
    const trace::ArrayShape row{.width = width > UINT32_MAX ? 0 : static_cast<uint32_t>(width)};
    add(recording, context, {.size = *pitch * height, .address = *address, .pitch = *pitch, .shape = row});
  });
}

void cuMemAllocManaged(Call& call, CUdeviceptr* address, size_t size, unsigned) {
  add_buffer(call, address, {.size = size, .memory = MemoryKind::managed});
}

void cuMemAllocAsync(Call& call, CUdeviceptr* address, size_t size, CUstream stream) {
  allocate_in_stream(call, address, size, stream, false);
}

void cuMemAllocFromPoolAsync(Call& call, CUdeviceptr* address, size_t size, CUmemoryPool, CUstream stream) {
  allocate_in_stream(call, address, size, stream, true);
}

/// Libraries ask for pointers that they never use. At the level that must not make the program wait, the
/// memory is therefore exposed only when the pointer is seen again, if it can be recognised then.
void cuMemHostGetDevicePointer(Call& call, CUdeviceptr* address, void* host, unsigned) {
  record_success(call, [&](Recording& recording) {
    const auto on_host = reinterpret_cast<CUdeviceptr>(host);
    if (recording.goldens.sweeps_steps() || *address != on_host)
      recording.pinned.expose(call.symbol(), on_host);
  });
}

// Mipmaps

void cuMipmappedArrayCreate(Call& call, CUmipmappedArray* mipmap, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                            unsigned levels) {
  record_creation(call, [&](Recording& recording, Context& context) {
    add_mipmap(recording, context, *mipmap, *shape, levels, MemoryKind::device);
  });
}

void cuMipmappedArrayDestroy(Call& call, CUmipmappedArray mipmap) {
  record(call, [&](Recording& recording) {
    recording.goldens.sweep_rest(call.symbol());
    if (!call.succeeds()) return;
    while (const std::optional<Memory> level = recording.resources.find_mipmap(mipmap))
      recording.resources.remove(level->id);
  });
}

// External memory

void cuExternalMemoryGetMappedBuffer(Call& call, CUdeviceptr* address, CUexternalMemory memory,
                                     const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* range) {
  record_creation(call, [&](Recording& recording, Context& context) {
    const LiveResource& added =
        add(recording, context, {.size = range->size, .address = *address, .memory = MemoryKind::external});
    claim_external(recording, memory, added.memory.id, range->offset, range->size);
  });
}

void cuExternalMemoryGetMappedMipmappedArray(Call& call, CUmipmappedArray* mipmap, CUexternalMemory memory,
                                             const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC* image) {
  record_creation(call, [&](Recording& recording, Context& context) {
    const auto [id, bytes] =
        add_mipmap(recording, context, *mipmap, image->arrayDesc, image->numLevels, MemoryKind::external);
    claim_external(recording, memory, id, image->offset, bytes);
  });
}

/// What was mapped from it lives until it is freed.
void cuDestroyExternalMemory(Call& call, CUexternalMemory memory) {
  record_success(call, [&](Recording& recording) { recording.external_ranges.erase(memory); });
}

// Virtual memory

void cuMemCreate(Call& call, CUmemGenericAllocationHandle* handle, size_t size,
                 const CUmemAllocationProp* properties, unsigned long long) {
  record_mapping(call, [&](Mappings& mappings) {
    const bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    mappings.create(*handle, size, on_device ? MemoryKind::device : MemoryKind::host);
  });
}

void cuMemImportFromShareableHandle(Call& call, CUmemGenericAllocationHandle* handle, void*,
                                    CUmemAllocationHandleType) {
  record_mapping(call, [&](Mappings& mappings) { mappings.create(*handle, 0, MemoryKind::external); });
}

void cuMemExportToShareableHandle(Call& call, void*, CUmemGenericAllocationHandle handle,
                                  CUmemAllocationHandleType, unsigned long long) {
  record_mapping(call, [&](Mappings& mappings) { mappings.share(handle); });
}

void cuMemRetainAllocationHandle(Call& call, CUmemGenericAllocationHandle* handle, void* address) {
  record_mapping(call,
                 [&](Mappings& mappings) { mappings.retain(*handle, reinterpret_cast<uintptr_t>(address)); });
}

void cuMemRelease(Call& call, CUmemGenericAllocationHandle handle) {
  record_mapping(call, [&](Mappings& mappings) { mappings.release(handle); });
}

void cuMemMap(Call& call, CUdeviceptr address, size_t size, size_t offset,
              CUmemGenericAllocationHandle handle, unsigned long long) {
  record_mapping(call, [&](Mappings& mappings) { mappings.map(address, size, offset, handle); });
}

void cuMemUnmap(Call& call, CUdeviceptr address, size_t size) {
  record_unmapping(call, address, size,
                   [&](Recording& recording) { recording.mappings.unmap(address, size); });
}

void cuMemSetAccess(Call& call, CUdeviceptr address, size_t size, const CUmemAccessDesc* rights,
                    size_t count) {
  record_unmapping(call, address, size, [&](Recording& recording) {
    recording.mappings.set_access(address, size, {rights, count});
    if (Context* context = recording.contexts.of(call.symbol())) recording.mappings.attach(*context);
  });
}

}  // namespace lockstep::capture::hooks
