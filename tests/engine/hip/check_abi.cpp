// Compiles only if the engine's declarations agree with AMD's headers. abi_test.py compiles it.

#if __has_include(<hip/hip_runtime_api.h>)

#define __HIP_DISABLE_CPP_FUNCTIONS__  // They overload hipMalloc.
#include <hip/hip_runtime_api.h>

#include "engine/hip/abi.h"

namespace lockstep::engine::hip {

#define SAME_SIZE(Ours, Theirs) static_assert(sizeof(Ours) == sizeof(Theirs));
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int>(ours) == (theirs));
#define SAME_PLACE(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs));
#define SAME_FIELD(Ours, ours, Theirs, theirs) \
  SAME_PLACE(Ours, ours, Theirs, theirs)       \
  static_assert(sizeof(Ours{}.ours) == sizeof(Theirs{}.theirs));

SAME_VALUE(Status::no_device, hipErrorNoDevice)
SAME_VALUE(Status::no_binary_for_gpu, hipErrorNoBinaryForGpu)
SAME_VALUE(Status::illegal_address, hipErrorIllegalAddress)
SAME_VALUE(Status::launch_timeout, hipErrorLaunchTimeOut)
SAME_VALUE(Status::assertion, hipErrorAssert)
SAME_VALUE(Status::launch_failure, hipErrorLaunchFailure)
SAME_VALUE(Status::cooperative_too_large, hipErrorCooperativeLaunchTooLarge)
SAME_VALUE(Status::not_supported, hipErrorNotSupported)
SAME_VALUE(MemoryType::host, hipMemoryTypeHost)
SAME_VALUE(MemoryType::device, hipMemoryTypeDevice)
SAME_VALUE(MemoryType::array, hipMemoryTypeArray)
SAME_VALUE(ResourceType::array, HIP_RESOURCE_TYPE_ARRAY)
SAME_VALUE(ResourceType::array, hipResourceTypeArray)
SAME_VALUE(ResourceType::linear, HIP_RESOURCE_TYPE_LINEAR)
SAME_VALUE(ResourceType::pitched, HIP_RESOURCE_TYPE_PITCH2D)
SAME_VALUE(image_descriptor_bytes, 4 * HIP_IMAGE_OBJECT_SIZE_DWORD)
SAME_VALUE(sampler_descriptor_bytes, 4 * HIP_SAMPLER_OBJECT_SIZE_DWORD)

// The numbers that a trace has from CUDA, and that are passed on as they are.
static_assert(HIP_AD_FORMAT_UNSIGNED_INT8 == 1 && HIP_AD_FORMAT_UNSIGNED_INT16 == 2 &&
              HIP_AD_FORMAT_UNSIGNED_INT32 == 3 && HIP_AD_FORMAT_SIGNED_INT8 == 8 &&
              HIP_AD_FORMAT_SIGNED_INT16 == 9 && HIP_AD_FORMAT_SIGNED_INT32 == 10 &&
              HIP_AD_FORMAT_HALF == 0x10 && HIP_AD_FORMAT_FLOAT == 0x20);
static_assert(hipArrayLayered == 1 && hipArraySurfaceLoadStore == 2 && hipArrayTextureGather == 8);
static_assert(HIP_TR_ADDRESS_MODE_WRAP == 0 && HIP_TR_ADDRESS_MODE_CLAMP == 1 &&
              HIP_TR_ADDRESS_MODE_MIRROR == 2 && HIP_TR_ADDRESS_MODE_BORDER == 3);
static_assert(HIP_TR_FILTER_MODE_POINT == 0 && HIP_TR_FILTER_MODE_LINEAR == 1);
static_assert(HIP_TRSF_READ_AS_INTEGER == 1 && HIP_TRSF_NORMALIZED_COORDINATES == 2 && HIP_TRSF_SRGB == 16);

SAME_SIZE(DeviceProperties, hipDeviceProp_tR0600)
SAME_FIELD(DeviceProperties, name, hipDeviceProp_tR0600, name)
SAME_FIELD(DeviceProperties, memory, hipDeviceProp_tR0600, totalGlobalMem)
SAME_FIELD(DeviceProperties, shared_bytes, hipDeviceProp_tR0600, sharedMemPerBlock)
SAME_FIELD(DeviceProperties, wave_size, hipDeviceProp_tR0600, warpSize)
SAME_FIELD(DeviceProperties, architecture, hipDeviceProp_tR0600, gcnArchName)

SAME_SIZE(ArrayDescriptor, HIP_ARRAY3D_DESCRIPTOR)
SAME_FIELD(ArrayDescriptor, height, HIP_ARRAY3D_DESCRIPTOR, Height)
SAME_FIELD(ArrayDescriptor, depth, HIP_ARRAY3D_DESCRIPTOR, Depth)
SAME_FIELD(ArrayDescriptor, format, HIP_ARRAY3D_DESCRIPTOR, Format)
SAME_FIELD(ArrayDescriptor, channels, HIP_ARRAY3D_DESCRIPTOR, NumChannels)
SAME_FIELD(ArrayDescriptor, flags, HIP_ARRAY3D_DESCRIPTOR, Flags)

#define SAME_SIDE(ours, theirs)                                    \
  SAME_FIELD(Copy3D, ours.x_bytes, HIP_MEMCPY3D, theirs##XInBytes) \
  SAME_FIELD(Copy3D, ours.y, HIP_MEMCPY3D, theirs##Y)              \
  SAME_FIELD(Copy3D, ours.z, HIP_MEMCPY3D, theirs##Z)              \
  SAME_FIELD(Copy3D, ours.type, HIP_MEMCPY3D, theirs##MemoryType)  \
  SAME_FIELD(Copy3D, ours.host, HIP_MEMCPY3D, theirs##Host)        \
  SAME_FIELD(Copy3D, ours.device, HIP_MEMCPY3D, theirs##Device)    \
  SAME_FIELD(Copy3D, ours.array, HIP_MEMCPY3D, theirs##Array)      \
  SAME_FIELD(Copy3D, ours.pitch, HIP_MEMCPY3D, theirs##Pitch)      \
  SAME_FIELD(Copy3D, ours.height, HIP_MEMCPY3D, theirs##Height)
SAME_SIZE(Copy3D, HIP_MEMCPY3D)
SAME_SIDE(from, src)
SAME_SIDE(to, dst)
SAME_FIELD(Copy3D, width_bytes, HIP_MEMCPY3D, WidthInBytes)
SAME_FIELD(Copy3D, height, HIP_MEMCPY3D, Height)
SAME_FIELD(Copy3D, depth, HIP_MEMCPY3D, Depth)

SAME_SIZE(TextureResource, HIP_RESOURCE_DESC)
SAME_FIELD(TextureResource, memory, HIP_RESOURCE_DESC, res.array.hArray)
SAME_FIELD(TextureResource, memory, HIP_RESOURCE_DESC, res.linear.devPtr)
SAME_FIELD(TextureResource, format, HIP_RESOURCE_DESC, res.linear.format)
SAME_FIELD(TextureResource, channels, HIP_RESOURCE_DESC, res.linear.numChannels)
SAME_FIELD(TextureResource, width, HIP_RESOURCE_DESC, res.linear.sizeInBytes)
SAME_FIELD(TextureResource, memory, HIP_RESOURCE_DESC, res.pitch2D.devPtr)
SAME_FIELD(TextureResource, format, HIP_RESOURCE_DESC, res.pitch2D.format)
SAME_FIELD(TextureResource, channels, HIP_RESOURCE_DESC, res.pitch2D.numChannels)
SAME_FIELD(TextureResource, width, HIP_RESOURCE_DESC, res.pitch2D.width)
SAME_FIELD(TextureResource, height, HIP_RESOURCE_DESC, res.pitch2D.height)
SAME_FIELD(TextureResource, pitch, HIP_RESOURCE_DESC, res.pitch2D.pitchInBytes)
SAME_FIELD(TextureResource, flags, HIP_RESOURCE_DESC, flags)

SAME_SIZE(TextureDescriptor, HIP_TEXTURE_DESC)
SAME_FIELD(TextureDescriptor, address, HIP_TEXTURE_DESC, addressMode)
SAME_FIELD(TextureDescriptor, filter, HIP_TEXTURE_DESC, filterMode)
SAME_FIELD(TextureDescriptor, flags, HIP_TEXTURE_DESC, flags)
SAME_FIELD(TextureDescriptor, max_anisotropy, HIP_TEXTURE_DESC, maxAnisotropy)
SAME_FIELD(TextureDescriptor, border, HIP_TEXTURE_DESC, borderColor)

SAME_SIZE(SurfaceResource, hipResourceDesc)
SAME_FIELD(SurfaceResource, array, hipResourceDesc, res.array.array)

/// Whether a function is passed as many words as we pass it, each of the same size.
template <class Ours>
struct Signature;

template <class... Ours>
struct Signature<Status(Ours...)> {
  template <class... Theirs>
  static constexpr bool fits(hipError_t (*)(Theirs...)) {
    return ((sizeof(Ours) == sizeof(Theirs)) && ...);
  }
};

#define SAME_SIGNATURE(name, ...) static_assert(Signature<Status(__VA_ARGS__)>::fits(&::name));
LOCKSTEP_HIP_FUNCTIONS(SAME_SIGNATURE)
#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 604
LOCKSTEP_HIP_LINK_FUNCTIONS(SAME_SIGNATURE)
SAME_VALUE(link_input_spirv, hipJitInputSpirv)
#endif

}  // namespace lockstep::engine::hip

#endif
