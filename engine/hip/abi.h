#pragma once

// The part of the HIP runtime's binary interface that the engine uses, as ROCm 6 and 7 have it. It looks
// like CUDA's driver API and is not: numbers and layouts differ. tests/engine/hip/check_abi.cpp holds it
// against AMD's headers.

#include <array>
#include <cstddef>
#include <cstdint>

namespace lockstep::engine::hip {

enum class Status : int {
  success = 0,
  no_device = 100,
  no_binary_for_gpu = 209,
  illegal_address = 700,
  launch_timeout = 702,
  assertion = 710,
  launch_failure = 719,
  cooperative_too_large = 720,
  not_supported = 801,
};

using Address = uint64_t;
using ArrayHandle = struct OpaqueArray*;
using EventHandle = struct OpaqueEvent*;
using FunctionHandle = struct OpaqueFunction*;
using LinkHandle = struct OpaqueLink*;
using ModuleHandle = struct OpaqueModule*;
using StreamHandle = struct OpaqueStream*;

/// hipDeviceProp_tR0600.
struct DeviceProperties {
  std::array<char, 256> name;
  std::array<uint8_t, 32> unused_1;
  uint64_t memory;
  uint64_t shared_bytes;  ///< The most that a block may have, static and dynamic together.
  std::array<uint8_t, 4> unused_2;
  int wave_size;
  std::array<uint8_t, 848> unused_3;
  std::array<char, 256> architecture;  ///< With features, as in "gfx90a:sramecc+:xnack-".
  std::array<uint8_t, 56> unused_4;
};

/// HIP_ARRAY3D_DESCRIPTOR. The formats that HIP has keep CUDA's numbers.
struct ArrayDescriptor {
  size_t width;
  size_t height;
  size_t depth;
  uint32_t format;
  uint32_t channels;
  uint32_t flags;
};

enum class MemoryType : int { host = 1, device = 2, array = 10 };

/// HIP_MEMCPY3D.
struct Copy3D {
  struct Side {
    size_t x_bytes;
    size_t y;
    size_t z;
    size_t level;
    MemoryType type;
    const void* host;
    Address device;
    ArrayHandle array;
    size_t pitch;
    size_t height;
  };

  Side from;
  Side to;
  size_t width_bytes;
  size_t height;
  size_t depth;
};

enum class ResourceType : int { array = 0, linear = 2, pitched = 3 };

/// HIP_RESOURCE_DESC, with its union spelled as the largest member.
struct TextureResource {
  ResourceType type;
  uint64_t memory;  ///< An ArrayHandle or an Address.
  uint32_t format;
  uint32_t channels;
  size_t width;  ///< In bytes if linear, and in texels if pitched.
  size_t height;
  size_t pitch;
  std::array<uint8_t, 88> reserved;
  uint32_t flags;
};

/// HIP_TEXTURE_DESC. Modes and flags keep CUDA's numbers.
struct TextureDescriptor {
  std::array<int, 3> address;
  int filter;
  uint32_t flags;
  uint32_t max_anisotropy;
  int mipmap_filter;
  std::array<float, 3> mipmap_levels;
  std::array<float, 4> border;
  std::array<int, 12> reserved;
};

/// hipResourceDesc, for an array.
struct SurfaceResource {
  ResourceType type;
  ArrayHandle array;
  std::array<uint8_t, 48> unused;
};

/// A texture or surface handle points at the hardware's descriptors, which begin with these two.
constexpr size_t image_descriptor_bytes = 48;
constexpr size_t sampler_descriptor_bytes = 32;

constexpr int link_input_spirv = 103;

static_assert(sizeof(DeviceProperties) == 1472 && offsetof(DeviceProperties, architecture) == 1160);
static_assert(sizeof(ArrayDescriptor) == 40 && sizeof(Copy3D) == 184 && sizeof(SurfaceResource) == 64);
static_assert(sizeof(TextureResource) == 144 && sizeof(TextureDescriptor) == 104);

}  // namespace lockstep::engine::hip

// clang-format off
/// X(name, parameter types...) for each function that every ROCm 6 and 7 has. All return a Status.
#define LOCKSTEP_HIP_FUNCTIONS(X)                                                                         \
  X(hipInit, unsigned)                                                                                    \
  X(hipRuntimeGetVersion, int*)                                                                           \
  X(hipDriverGetVersion, int*)                                                                            \
  X(hipGetDeviceCount, int*)                                                                              \
  X(hipGetDevicePropertiesR0600, DeviceProperties*, int)                                                  \
  X(hipSetDevice, int)                                                                                    \
  X(hipDeviceSynchronize, void)                                                                           \
  X(hipMalloc, Address*, size_t)                                                                          \
  X(hipFree, Address)                                                                                     \
  X(hipHostMalloc, void**, size_t, unsigned)                                                              \
  X(hipHostFree, void*)                                                                                   \
  X(hipMemsetD8, Address, unsigned char, size_t)                                                          \
  X(hipMemcpyHtoD, Address, const void*, size_t)                                                          \
  X(hipMemcpyDtoH, void*, Address, size_t)                                                                \
  X(hipMemcpyDtoD, Address, Address, size_t)                                                              \
  X(hipArray3DCreate, ArrayHandle*, const ArrayDescriptor*)                                               \
  X(hipArrayDestroy, ArrayHandle)                                                                         \
  X(hipDrvMemcpy3D, const Copy3D*)                                                                        \
  X(hipTexObjectCreate, Address*, const TextureResource*, const TextureDescriptor*, const void*)          \
  X(hipTexObjectDestroy, Address)                                                                         \
  X(hipCreateSurfaceObject, Address*, const SurfaceResource*)                                             \
  X(hipDestroySurfaceObject, Address)                                                                     \
  X(hipModuleLoadData, ModuleHandle*, const void*)                                                        \
  X(hipModuleUnload, ModuleHandle)                                                                        \
  X(hipModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                                     \
  X(hipModuleGetGlobal, Address*, size_t*, ModuleHandle, const char*)                                     \
  X(hipModuleLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, StreamHandle, void**, void**)                                                               \
  X(hipModuleLaunchCooperativeKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, StreamHandle, void**)                                                             \
  X(hipEventCreate, EventHandle*)                                                                         \
  X(hipEventDestroy, EventHandle)                                                                         \
  X(hipEventRecord, EventHandle, StreamHandle)                                                            \
  X(hipEventElapsedTime, float*, EventHandle, EventHandle)

/// The linker, from ROCm 6.4 on.
#define LOCKSTEP_HIP_LINK_FUNCTIONS(X)                                                                    \
  X(hipLinkCreate, unsigned, int*, void**, LinkHandle*)                                                   \
  X(hipLinkAddData, LinkHandle, int, const void*, size_t, const char*, unsigned, int*, void**)            \
  X(hipLinkComplete, LinkHandle, void**, size_t*)                                                         \
  X(hipLinkDestroy, LinkHandle)
// clang-format on
