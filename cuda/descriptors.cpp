// The part of transfer.h that concerns arrays, textures and surfaces.

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "cuda/transfer.h"

namespace lockstep::cuda {
namespace {

using trace::ArrayShape;

image::TexelFormat to_format(CUarray_format code, unsigned channels) {
  if (channels != 1 && channels != 2 && channels != 4) fail("a texel cannot have {} channels", channels);
  const std::optional<image::TexelFormat> format = image::from_cuda_format(code, channels);
  if (!format) {
    fail<Unsupported>("array format {:#x} with {} channels is not supported", static_cast<unsigned>(code),
                      channels);
  }
  return *format;
}

CUarray_format to_code(const image::TexelFormat& format) {
  const std::optional<uint32_t> code = image::to_cuda_format(format);
  if (!code) fail<Unsupported>("CUDA has no format {}", image::to_string(format));
  return static_cast<CUarray_format>(*code);
}

/// Fills in where `view` starts, cuts it to the resource that it starts in, and returns that. NVIDIA's driver
/// does not hold a texture's size against its allocation, and programs overstate it.
trace::ResourceId place_view(trace::LinearView& view, CUdeviceptr address, const MemoryLookup& lookup) {
  const std::optional<Memory> memory = lookup.find(address);
  if (!memory) fail<Unsupported>("no allocation holds the texture's address {:#x}", address);
  view.offset = address - memory->address;
  const uint64_t room = memory->size - view.offset;
  if (view.width == 0) fail("a texture has no texels");
  if (view.height != 0 && view.pitch / view.format.bytes() < view.width)
    fail("a texture's pitch is less than its width");
  const uint64_t width = std::min(view.width, room / view.format.bytes());
  const uint64_t height =
      view.height == 0 ? 0 : std::min(view.height, (room - width * view.format.bytes()) / view.pitch + 1);
  if (width == view.width && height == view.height) return memory->id;
  // A kernel is meant to read on into the next mapping, and a view cannot say so.
  if (width == 0 || (memory->is_mapping && lookup.find(memory->address + memory->size)))
    fail<Unsupported>("a texture reaches outside its allocation");
  view.declared_width = std::exchange(view.width, width);
  view.declared_height = std::exchange(view.height, height);
  return memory->id;
}

void add_level_settings(const CUDA_TEXTURE_DESC& descriptor, trace::Sampler& sampler) {
  const unsigned filter = descriptor.mipmapFilterMode;
  if (filter > CU_TR_FILTER_MODE_LINEAR) fail("{} is not a filter mode", filter);
  sampler.level_filter = static_cast<trace::Filter>(filter);
  sampler.level_bias = descriptor.mipmapLevelBias;
  sampler.min_level = descriptor.minMipmapLevelClamp;
  sampler.max_level = descriptor.maxMipmapLevelClamp;
}

trace::ArrayView to_view(const CUDA_RESOURCE_VIEW_DESC& view, const ArrayShape& shape, uint32_t levels) {
  if (view.firstMipmapLevel > view.lastMipmapLevel || view.lastMipmapLevel >= levels ||
      view.firstLayer > view.lastLayer || view.lastLayer >= shape.slices() ||
      std::max({view.width, view.height, view.depth}) > UINT32_MAX) {
    fail("a resource view reaches outside its array");
  }
  return {view.format,
          static_cast<uint32_t>(view.width),
          static_cast<uint32_t>(view.height),
          static_cast<uint32_t>(view.depth),
          view.firstMipmapLevel,
          view.lastMipmapLevel,
          view.firstLayer,
          view.lastLayer};
}

}  // namespace

ArrayShape to_shape(const CUDA_ARRAY3D_DESCRIPTOR& descriptor) {
  constexpr uint32_t known_flags =
      ArrayShape::layered | ArrayShape::surface | ArrayShape::cubemap | ArrayShape::gather;
  // Beyond every device's limits, and low enough that an array's size in bytes cannot overflow.
  constexpr size_t longest_side = 1 << 19;
  const bool slices_without_rows =
      descriptor.Height == 0 && descriptor.Depth != 0 && (descriptor.Flags & ArrayShape::layered) == 0;
  if (descriptor.Width == 0 || slices_without_rows ||
      std::max({descriptor.Width, descriptor.Height, descriptor.Depth}) > longest_side) {
    fail("an array cannot be {}x{}x{}", descriptor.Width, descriptor.Height, descriptor.Depth);
  }
  // That another API renders to it changes nothing that a kernel sees.
  if ((descriptor.Flags & ~(known_flags | CUDA_ARRAY3D_COLOR_ATTACHMENT)) != 0)
    fail<Unsupported>("array flags {:#x} are not supported", descriptor.Flags);
  return {to_format(descriptor.Format, descriptor.NumChannels), static_cast<uint32_t>(descriptor.Width),
          static_cast<uint32_t>(descriptor.Height), static_cast<uint32_t>(descriptor.Depth),
          descriptor.Flags & known_flags};
}

ArrayShape to_shape(const CUDA_ARRAY_DESCRIPTOR& descriptor) {
  return to_shape(CUDA_ARRAY3D_DESCRIPTOR{descriptor.Width, descriptor.Height, 0, descriptor.Format,
                                          descriptor.NumChannels, 0});
}

CUDA_ARRAY3D_DESCRIPTOR to_descriptor(const ArrayShape& shape) {
  return {shape.width, shape.height, shape.depth, to_code(shape.format), shape.format.channels, shape.flags};
}

uint32_t level_count(const ArrayShape& shape, uint32_t wanted) {
  const bool has_layers = (shape.flags & (ArrayShape::layered | ArrayShape::cubemap)) != 0;
  const uint32_t longest = std::max({shape.width, shape.height, has_layers ? 0 : shape.depth});
  return std::clamp<uint32_t>(wanted, 1, std::bit_width(longest));
}

trace::Sampler to_sampler(const CUDA_TEXTURE_DESC& descriptor) {
  trace::Sampler sampler;
  for (size_t axis = 0; axis < sampler.address.size(); ++axis) {
    const unsigned mode = descriptor.addressMode[axis];
    if (mode > CU_TR_ADDRESS_MODE_BORDER) fail("{} is not an address mode", mode);
    sampler.address[axis] = static_cast<trace::AddressMode>(mode);
  }
  const unsigned filter = descriptor.filterMode;
  if (filter > CU_TR_FILTER_MODE_LINEAR) fail("{} is not a filter mode", filter);
  sampler.filter = static_cast<trace::Filter>(filter);
  sampler.flags = descriptor.flags;
  sampler.max_anisotropy = descriptor.maxAnisotropy;
  std::ranges::copy(descriptor.borderColor, sampler.border.begin());
  return sampler;
}

CUDA_TEXTURE_DESC to_descriptor(const trace::Sampler& sampler) {
  CUDA_TEXTURE_DESC descriptor{};
  for (size_t axis = 0; axis < sampler.address.size(); ++axis) {
    descriptor.addressMode[axis] = static_cast<CUaddress_mode>(sampler.address[axis]);
  }
  descriptor.filterMode = static_cast<CUfilter_mode>(sampler.filter);
  descriptor.flags = sampler.flags;
  descriptor.maxAnisotropy = sampler.max_anisotropy;
  std::ranges::copy(sampler.border, descriptor.borderColor);
  descriptor.mipmapFilterMode = static_cast<CUfilter_mode>(sampler.level_filter);
  descriptor.mipmapLevelBias = sampler.level_bias;
  descriptor.minMipmapLevelClamp = sampler.min_level;
  descriptor.maxMipmapLevelClamp = sampler.max_level;
  return descriptor;
}

trace::Object to_object(const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC* texture,
                        const MemoryLookup& lookup, const CUDA_RESOURCE_VIEW_DESC* view) {
  trace::Object object{.mipmapped = resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
  if (view != nullptr && resource.resType != CU_RESOURCE_TYPE_ARRAY && !object.mipmapped)
    fail("a resource view needs an array");
  if (texture != nullptr) {
    object.sampler = to_sampler(*texture);
    if (object.mipmapped) add_level_settings(*texture, *object.sampler);
  } else if (resource.resType != CU_RESOURCE_TYPE_ARRAY) {
    fail("a surface needs an array");
  }
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY: {
      const std::optional<Memory> memory = object.mipmapped
                                               ? lookup.find_mipmap(resource.res.mipmap.hMipmappedArray)
                                               : lookup.find(resource.res.array.hArray);
      if (!memory) fail<Unsupported>("a texture or surface names an unknown array");
      object.resource = memory->id;
      if (view != nullptr)
        object.array_view = to_view(*view, memory->shape, object.mipmapped ? memory->levels : 1);
      return object;
    }
    case CU_RESOURCE_TYPE_LINEAR: {
      const auto& linear = resource.res.linear;
      const image::TexelFormat format = to_format(linear.format, linear.numChannels);
      object.view = {.format = format, .width = linear.sizeInBytes / format.bytes()};
      object.resource = place_view(*object.view, linear.devPtr, lookup);
      return object;
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& pitched = resource.res.pitch2D;
      if (pitched.height == 0) fail("a texture has no rows");
      object.view = {.format = to_format(pitched.format, pitched.numChannels),
                     .width = pitched.width,
                     .height = pitched.height,
                     .pitch = pitched.pitchInBytes};
      object.resource = place_view(*object.view, pitched.devPtr, lookup);
      return object;
    }
  }
  fail("{} is not a resource type", static_cast<unsigned>(resource.resType));
}

CUDA_RESOURCE_VIEW_DESC to_descriptor(const trace::ArrayView& view) {
  return {static_cast<CUresourceViewFormat>(view.format),
          view.width,
          view.height,
          view.depth,
          view.first_level,
          view.last_level,
          view.first_layer,
          view.last_layer};
}

CUDA_RESOURCE_DESC to_descriptor(const Memory& memory, const std::optional<trace::LinearView>& view) {
  CUDA_RESOURCE_DESC descriptor{};
  if (!view) {
    descriptor.resType = CU_RESOURCE_TYPE_ARRAY;
    descriptor.res.array = {memory.array};
    return descriptor;
  }
  const trace::LinearView whole = view->declared();
  if (whole.height == 0) {
    descriptor.resType = CU_RESOURCE_TYPE_LINEAR;
    descriptor.res.linear = {memory.address + whole.offset, to_code(whole.format), whole.format.channels,
                             whole.width * whole.format.bytes()};
  } else {
    descriptor.resType = CU_RESOURCE_TYPE_PITCH2D;
    descriptor.res.pitch2D = {memory.address + whole.offset,
                              to_code(whole.format),
                              whole.format.channels,
                              whole.width,
                              whole.height,
                              whole.pitch};
  }
  return descriptor;
}

}  // namespace lockstep::cuda
