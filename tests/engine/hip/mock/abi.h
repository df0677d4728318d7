#pragma once

// HIP's types under AMD's names, declared apart from the engine's so that a slip in either shows.

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(modernize-avoid-c-arrays, performance-enum-size, readability-identifier-naming)

enum hipError_t {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorNoDevice = 100,
  hipErrorInvalidDevice = 101,
  hipErrorInvalidImage = 200,
  hipErrorNoBinaryForGpu = 209,
  hipErrorInvalidHandle = 400,
  hipErrorNotFound = 500,
  hipErrorNotReady = 600,
  hipErrorIllegalAddress = 700,
  hipErrorLaunchFailure = 719,
  hipErrorCooperativeLaunchTooLarge = 720,
  hipErrorNotSupported = 801,
};

enum hipMemoryType : int {
  hipMemoryTypeHost = 1,
  hipMemoryTypeDevice = 2,
  hipMemoryTypeArray = 10,
  hipMemoryTypeUnified = 11,
};

enum hipResourceType : int {
  hipResourceTypeArray = 0,
  hipResourceTypeLinear = 2,
  hipResourceTypePitch2D = 3,
};

using hipDeviceptr_t = void*;
using hipArray_t = struct hipArray*;

struct hipDeviceProp_tR0600 {
  char name[256];
  char uuid[16];
  char luid[8];
  unsigned luidDeviceNodeMask;
  size_t totalGlobalMem;
  size_t sharedMemPerBlock;
  int regsPerBlock;
  int warpSize;
  int others[212];
  char gcnArchName[256];
  size_t rest[7];
};

struct HIP_ARRAY3D_DESCRIPTOR {
  size_t Width, Height, Depth;
  unsigned Format, NumChannels, Flags;
};

struct HIP_MEMCPY3D {
  size_t srcXInBytes, srcY, srcZ, srcLOD;
  hipMemoryType srcMemoryType;
  const void* srcHost;
  hipDeviceptr_t srcDevice;
  hipArray_t srcArray;
  size_t srcPitch, srcHeight;
  size_t dstXInBytes, dstY, dstZ, dstLOD;
  hipMemoryType dstMemoryType;
  void* dstHost;
  hipDeviceptr_t dstDevice;
  hipArray_t dstArray;
  size_t dstPitch, dstHeight;
  size_t WidthInBytes, Height, Depth;
};

struct HIP_RESOURCE_DESC {
  hipResourceType resType;
  union {
    hipArray_t hArray;
    struct {
      hipDeviceptr_t devPtr;
      unsigned format, numChannels;
      size_t sizeInBytes;
    } linear;
    struct {
      hipDeviceptr_t devPtr;
      unsigned format, numChannels;
      size_t width, height, pitchInBytes;
    } pitch2D;
    int reserved[32];
  } res;
  unsigned flags;
};

struct HIP_TEXTURE_DESC {
  unsigned addressMode[3];
  unsigned filterMode, flags, maxAnisotropy, mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  float borderColor[4];
  int reserved[12];
};

struct hipResourceDesc {
  hipResourceType resType;
  union {
    hipArray_t array;
    size_t largest[7];
  } res;
};

enum : uintptr_t {
  HIP_LAUNCH_PARAM_BUFFER_POINTER = 1,
  HIP_LAUNCH_PARAM_BUFFER_SIZE = 2,
  HIP_LAUNCH_PARAM_END = 3,
};

enum : int { hipJitInputSpirv = 103 };

// NOLINTEND(modernize-avoid-c-arrays, performance-enum-size, readability-identifier-naming)

static_assert(sizeof(hipDeviceProp_tR0600) == 1472 && offsetof(hipDeviceProp_tR0600, gcnArchName) == 1160);
static_assert(sizeof(HIP_ARRAY3D_DESCRIPTOR) == 40 && sizeof(HIP_MEMCPY3D) == 184);
static_assert(sizeof(HIP_RESOURCE_DESC) == 144 && sizeof(HIP_TEXTURE_DESC) == 104);
static_assert(sizeof(hipResourceDesc) == 64);
