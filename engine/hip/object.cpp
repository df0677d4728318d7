#include "engine/hip/object.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep::engine::hip {
namespace {

using trace::Sampler;

/// The others bear only on mipmaps and cubemaps.
constexpr uint32_t known_flags = Sampler::read_as_integer | Sampler::normalized_coordinates | Sampler::srgb;

struct ExtendedSurface {
  std::array<uint8_t, image_descriptor_bytes> image;
  std::array<uint8_t, sampler_descriptor_bytes> sampler;
  uint32_t recorded_format;
  std::array<uint32_t, 3> unused;
};
static_assert(offsetof(ExtendedSurface, recorded_format) == 80 && sizeof(ExtendedSurface) == 96);

/// What a texture reads.
struct Source {
  TextureResource resource;
  image::TexelFormat format;
  size_t dimensions;  ///< Those that have an address mode.
};

Source array_source(const Array& array) {
  const trace::ArrayShape& shape = array.shape();
  const bool is_volume = shape.depth != 0 && (shape.flags & trace::ArrayShape::layered) == 0;
  return {{ResourceType::array, reinterpret_cast<uintptr_t>(array.handle())},
          shape.format,
          size_t{1} + (shape.height != 0) + is_volume};
}

Source linear_source(Address memory, const trace::LinearView& view) {
  const std::optional<uint32_t> format = to_cuda_format(backing_of(view.format));
  if (!format || is_widened(view.format))
    fail<Unsupported>("HIP has no texture of {} over linear memory", to_string(view.format));
  const bool is_pitched = view.height != 0;
  return {{is_pitched ? ResourceType::pitched : ResourceType::linear, memory + view.offset, *format,
           view.format.channels, is_pitched ? view.width : view.width * view.format.bytes(), view.height,
           is_pitched ? view.pitch : 0},
          view.format,
          is_pitched ? 2U : 0U};
}

/// HIP takes these samplers and samples otherwise, which would be laid to the kernel.
void refuse_if_ignored(const Runtime& runtime, const Sampler& sampler, size_t dimensions) {
  const auto modes = std::span(sampler.address).first(dimensions);
  if (std::ranges::count(modes, trace::AddressMode::border) != 0 && sampler.border != std::array<float, 4>{})
    fail<Unsupported>("HIP's textures have no border colour but zero");
  if (runtime.major() < 7 && std::ranges::adjacent_find(modes, std::not_equal_to()) != modes.end())
    fail<Unsupported>("a texture of ROCm 6 has one address mode for all its dimensions");
}

Owned<Address> create_texture(const Runtime& runtime, const Sampler& sampler, const Source& source) {
  refuse_if_ignored(runtime, sampler, source.dimensions);
  TextureDescriptor descriptor{.filter = static_cast<int>(sampler.filter),
                               .flags = sampler.flags & known_flags,
                               // CUDA takes 0 and 1 alike; HIP only 0.
                               .max_anisotropy = sampler.max_anisotropy > 1 ? sampler.max_anisotropy : 0};
  for (size_t i = 0; i < descriptor.address.size(); ++i)
    descriptor.address[i] = static_cast<int>(sampler.address[i]);
  // The backing's integers must read as the fractions that they stand for.
  if (backing_of(source.format) != source.format) descriptor.flags &= ~uint32_t{Sampler::read_as_integer};
  return LOCKSTEP_HIP_OWNED(runtime, hipTexObjectDestroy, hipTexObjectCreate, &source.resource, &descriptor,
                            nullptr);
}

Owned<Address> extend_surface(const Runtime& runtime, Address native, const image::TexelFormat& format) {
  ExtendedSurface surface{.recorded_format = to_cuda_format(format).value_or(0)};
  LOCKSTEP_HIP(runtime, hipMemcpyDtoH, surface.image.data(), native, surface.image.size());
  if (surface.image == decltype(surface.image){})
    fail<Unsupported>("the runtime gives a surface an empty descriptor");
  Owned<Address> extended = allocate(runtime, sizeof surface);
  LOCKSTEP_HIP(runtime, hipMemcpyHtoD, extended.get(), &surface, sizeof surface);
  return extended;
}

}  // namespace

Object::Object(const Runtime& runtime, const trace::Object& object, const Resource& resource) {
  if (const Array* array = resource.array(); array != nullptr && object.sampler) {
    native_ = create_texture(runtime, *object.sampler, array_source(*array));
  } else if (array != nullptr) {
    const SurfaceResource surface{ResourceType::array, array->handle()};
    native_ = LOCKSTEP_HIP_OWNED(runtime, hipDestroySurfaceObject, hipCreateSurfaceObject, &surface);
    extended_ = extend_surface(runtime, native_.get(), array->shape().format);
  } else if (object.sampler && object.view) {
    native_ =
        create_texture(runtime, *object.sampler, linear_source(resource.address(), object.view->declared()));
  } else {
    fail("a surface needs an array, and a texture an array or a view of memory");
  }
}

}  // namespace lockstep::engine::hip
