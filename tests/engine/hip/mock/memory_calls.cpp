// Buffers, arrays, copies, textures and surfaces.

#include <algorithm>

#include "tests/engine/hip/mock/device.h"

namespace lockstep::mock {
namespace {

constexpr uint64_t alignment = 256;
constexpr uint8_t junk = 0xa5;

/// The bytes of an image descriptor. The last word comes last, so that a short copy is none.
struct Descriptor {
  uint64_t handle;
  std::array<uint64_t, 4> unused;
  uint64_t mark;
};
static_assert(sizeof(Descriptor) == 48);
constexpr uint64_t descriptor_mark = 0x5344'5253'4547'414d;
/// An object is a descriptor and what the runtime keeps after it.
constexpr uint64_t object_bytes = 128;

image::TexelFormat format_of(unsigned format, unsigned channels) {
  const std::optional<image::TexelFormat> known = image::from_cuda_format(format, channels);
  require(known && format <= 0x20, fmt::format("HIP has no format {:#x} of {} channels", format, channels));
  return *known;
}

/// One end of a 3D copy.
struct End {
  size_t x, y, z, level;
  hipMemoryType type;
  const void* host;
  hipDeviceptr_t device;
  hipArray_t array;
  size_t pitch, height;
};

void move_row(Device& state, const End& end, const HIP_MEMCPY3D& copy, size_t y, size_t z,
              MutableByteView row, bool is_source) {
  require(end.level == 0, "the level is not 0");
  trace::Place place;
  if (end.type == hipMemoryTypeArray) {
    const auto& [id, shape] = state.arrays[end.array];
    require(end.x % shape.format.bytes() == 0 && row.size() % shape.format.bytes() == 0, "it splits a texel");
    require(fits(end.x, row.size(), shape.row_bytes()) && fits(end.y, copy.Height, shape.rows()) &&
                fits(end.z, copy.Depth, shape.slices()),
            "the box leaves the array");
    place = {id, ((end.z + z) * shape.rows() + end.y + y) * shape.row_bytes() + end.x};
  } else {
    require(end.type == hipMemoryTypeHost || end.type == hipMemoryTypeDevice, "no such memory type");
    require(fits(end.x, row.size(), end.pitch) && fits(end.y, copy.Height, end.height),
            "the pitch or the height is less than the box's");
    const uint64_t offset = ((end.z + z) * end.height + end.y + y) * end.pitch + end.x;
    if (end.type == hipMemoryTypeHost) {
      require(end.host != nullptr, "the host pointer is null");
      uint8_t* host = static_cast<uint8_t*>(const_cast<void*>(end.host)) + offset;
      std::memcpy(is_source ? row.data() : host, is_source ? host : row.data(), row.size());
      return;
    }
    place = state.locate(static_cast<uint8_t*>(end.device) + offset, row.size());
  }
  if (is_source) return state.cpu->read(place.resource, place.offset, row);
  state.cpu->write(place.resource, place.offset, row);
}

void* add_object(Device& state, trace::Object object) {
  object.handle = state.allocate(object_bytes);
  std::array<uint8_t, sizeof(Descriptor)> bytes{};
  store(bytes.data(), Descriptor{object.handle, {}, descriptor_mark});
  state.cpu->write(state.allocations.at(object.handle).id, 0, bytes);
  state.objects[object.handle] = object;
  return as_pointer(object.handle);
}

void remove_object(Device& state, void* pointer, bool is_texture) {
  const auto found = state.objects.find(reinterpret_cast<uint64_t>(pointer));
  require(found != state.objects.end() && found->second.sampler.has_value() == is_texture,
          "it is no object of that kind");
  state.free(found->first);
  state.objects.erase(found);
}

trace::Sampler sampler_of(const HIP_TEXTURE_DESC& texture) {
  require(texture.maxAnisotropy == 0 && texture.mipmapLevelBias == 0, "anisotropy or a bias",
          hipErrorNotSupported);
  require(std::ranges::max(texture.addressMode) <= 3 && texture.filterMode <= 1 &&
              (texture.flags & ~0x13U) == 0 && std::ranges::count(texture.reserved, 0) == 12,
          "a mode, a flag or a reserved word is wrong");
  // The border's colour is ignored, and before ROCm 7 so are all address modes but the first.
  trace::Sampler sampler{.filter = static_cast<trace::Filter>(texture.filterMode), .flags = texture.flags};
  for (size_t i = 0; i < 3; ++i)
    sampler.address[i] = static_cast<trace::AddressMode>(texture.addressMode[version < 70'000'000 ? 0 : i]);
  return sampler;
}

void view_memory(Device& state, const HIP_RESOURCE_DESC& resource, trace::Object& object) {
  const auto& plane = resource.res.pitch2D;
  trace::LinearView view{.format = format_of(plane.format, plane.numChannels)};
  if (resource.resType == hipResourceTypePitch2D) {
    view = {0, view.format, plane.width, plane.height, plane.pitchInBytes};
  } else {
    require(resource.resType == hipResourceTypeLinear, "no such resource type");
    view.width = resource.res.linear.sizeInBytes / view.format.bytes();
  }
  require(reinterpret_cast<uint64_t>(plane.devPtr) % alignment == 0 && view.pitch % alignment == 0,
          "the memory or its pitch is not aligned");
  const trace::Place place = state.locate(
      plane.devPtr, (std::max<uint64_t>(view.height, 1) - 1) * view.pitch + view.width * view.format.bytes());
  view.offset = place.offset;
  object.resource = place.resource;
  object.view = view;
}

}  // namespace

uint64_t Device::allocate(uint64_t size) {
  require(size != 0 && size <= uint64_t{1} << 30, "the size is 0 or too large", hipErrorOutOfMemory);
  const uint64_t address = cpu->reserve({next_address, size});
  next_address += round_up(size, alignment) + 17 * alignment;
  cpu->create_buffer(++last_id, address, size);
  cpu->fill({.to = {last_id}, .extent = {size}, .value = junk});
  allocations[address] = {last_id, size};
  return address;
}

void Device::free(uint64_t address) {
  require(allocations.contains(address), "no allocation starts there");
  cpu->destroy_resource(allocations.extract(address).mapped().id);
  cpu->release(address);
}

trace::Place Device::locate(const void* address, uint64_t size) const {
  const auto wanted = reinterpret_cast<uint64_t>(address);
  const auto after = allocations.upper_bound(wanted);
  require(after != allocations.begin(), "it is no device address");
  const auto& [start, allocation] = *std::prev(after);
  require(fits(wanted - start, size, allocation.size), "the range leaves its allocation");
  return {allocation.id, wanted - start};
}

std::vector<uint64_t> Device::bind_descriptors() {
  std::vector<uint64_t> bound;
  for (const auto& [address, allocation] : allocations) {
    if (allocation.size < sizeof(Descriptor) || allocation.size > object_bytes) continue;
    std::array<uint8_t, sizeof(Descriptor)> bytes{};
    cpu->read(allocation.id, 0, bytes);
    const auto descriptor = load<Descriptor>(bytes.data());
    if (descriptor.mark != descriptor_mark || !objects.contains(descriptor.handle)) continue;
    trace::Object object = objects.at(descriptor.handle);
    object.handle = address;
    try {
      bound.push_back(cpu->create_object(object));
    } catch (const Error&) {
      continue;  // It has outlived its memory, which only a kernel that uses it will notice.
    }
  }
  return bound;
}

HIP_CALL hipMalloc(void** address, size_t size) {
  if (has_defect("full")) return hipErrorOutOfMemory;
  return guarded(__func__, [&](Device& state) { *address = as_pointer(state.allocate(size)); });
}

HIP_CALL hipHostMalloc(void** memory, size_t size, unsigned flags) {
  if (has_defect("no-pinning")) return hipErrorOutOfMemory;
  return guarded(__func__, [&](Device& state) {
    require(flags == 0 && size != 0, "it has flags, or no size");
    Bytes bytes(size, junk);
    *memory = bytes.data();
    state.pinned.emplace(*memory, std::move(bytes));
  });
}

HIP_CALL hipHostFree(void* memory) {
  return guarded(__func__,
                 [&](Device& state) { require(state.pinned.erase(memory) == 1, "it is not pinned"); });
}

HIP_CALL hipFree(void* address) {
  return guarded(__func__, [&](Device& state) { state.free(reinterpret_cast<uint64_t>(address)); });
}

HIP_CALL hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
  return guarded(__func__, [&](Device& state) {
    state.cpu->fill({.to = state.locate(to, count), .extent = {count}, .value = value});
  });
}

HIP_CALL hipMemcpyHtoD(hipDeviceptr_t to, const void* from, size_t size) {
  return guarded(__func__, [&](Device& state) {
    const trace::Place place = state.locate(to, size);
    state.cpu->write(place.resource, place.offset, {static_cast<const uint8_t*>(from), size});
    state.count_upload(size);
  });
}

HIP_CALL hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t size) {
  return guarded(__func__, [&](Device& state) {
    const trace::Place place = state.locate(from, size);
    state.cpu->read(place.resource, place.offset, {static_cast<uint8_t*>(to), size});
    state.count_download(to, size);
  });
}

HIP_CALL hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t size) {
  if (has_defect("memory")) return hipSuccess;
  return guarded(__func__, [&](Device& state) {
    state.cpu->copy({state.locate(from, size), state.locate(to, size), {size}}, {});
  });
}

HIP_CALL hipArray3DCreate(hipArray_t* array, const HIP_ARRAY3D_DESCRIPTOR* descriptor) {
  return guarded(__func__, [&](Device& state) {
    const auto [width, height, depth, format, channels, flags] = *descriptor;
    require((flags & ~0xbU) == 0, "a flag is not HIP's");
    require(width != 0 && std::max({width, height, depth}) <= 16384, "a side is 0 or too large");
    const trace::ArrayShape shape{format_of(format, channels), static_cast<uint32_t>(width),
                                  static_cast<uint32_t>(height), static_cast<uint32_t>(depth), flags};
    state.cpu->create_array(++state.last_id, shape);
    state.cpu->write(state.last_id, 0, Bytes(shape.bytes(), junk));
    *array = state.arrays.add({state.last_id, shape});
  });
}

HIP_CALL hipArrayDestroy(hipArray_t array) {
  return guarded(__func__, [&](Device& state) {
    state.cpu->destroy_resource(state.arrays[array].id);
    state.arrays.remove(array);
  });
}

HIP_CALL hipDrvMemcpy3D(const HIP_MEMCPY3D* description) {
  if (has_defect("arrays")) return hipSuccess;
  return guarded(__func__, [&](Device& state) {
    const HIP_MEMCPY3D& c = *description;
    const End from{c.srcXInBytes, c.srcY,      c.srcZ,     c.srcLOD,   c.srcMemoryType,
                   c.srcHost,     c.srcDevice, c.srcArray, c.srcPitch, c.srcHeight};
    const End to{c.dstXInBytes, c.dstY,      c.dstZ,     c.dstLOD,   c.dstMemoryType,
                 c.dstHost,     c.dstDevice, c.dstArray, c.dstPitch, c.dstHeight};
    require(c.WidthInBytes != 0 && c.Height != 0 && c.Depth != 0, "the box is empty");
    if (has_defect("array-to-device") && to.type == hipMemoryTypeDevice) return;
    if (from.type == hipMemoryTypeHost) state.count_upload(c.WidthInBytes * c.Height * c.Depth);
    if (to.type == hipMemoryTypeHost) state.count_download(to.host, c.WidthInBytes * c.Height * c.Depth);
    Bytes row(c.WidthInBytes);
    for (size_t i = 0; i < c.Height * c.Depth; ++i) {
      move_row(state, from, c, i % c.Height, i / c.Height, row, true);
      move_row(state, to, c, i % c.Height, i / c.Height, row, false);
    }
  });
}

HIP_CALL hipTexObjectCreate(void** handle, const HIP_RESOURCE_DESC* resource, const HIP_TEXTURE_DESC* texture,
                            const void* view) {
  return guarded(__func__, [&](Device& state) {
    require(view == nullptr && resource->flags == 0, "it has a view or flags");
    trace::Object object{.sampler = sampler_of(*texture)};
    if (resource->resType == hipResourceTypeArray) {
      object.resource = state.arrays[resource->res.hArray].id;
    } else {
      view_memory(state, *resource, object);
    }
    *handle = add_object(state, object);
  });
}

HIP_CALL hipTexObjectDestroy(void* handle) {
  return guarded(__func__, [&](Device& state) { remove_object(state, handle, true); });
}

HIP_CALL hipCreateSurfaceObject(void** handle, const hipResourceDesc* resource) {
  return guarded(__func__, [&](Device& state) {
    require(resource->resType == hipResourceTypeArray, "a surface needs an array");
    const auto& [id, shape] = state.arrays[resource->res.array];
    require(shape.flags == 0 || (shape.flags & trace::ArrayShape::surface) != 0,
            "the array is not for surfaces");
    *handle = add_object(state, {.resource = id});
  });
}

HIP_CALL hipDestroySurfaceObject(void* handle) {
  return guarded(__func__, [&](Device& state) { remove_object(state, handle, false); });
}

}  // namespace lockstep::mock
