#pragma once

// What every source starts with: as much as hipcc or nvcc gives a file that includes nothing.
//
// The headers of this folder are device code, which is embedded in the program. They define functions with
// no `__device__`, where only NVRTC sees them, since that is its default here. __LOCKSTEP_HIP is defined
// unless the source is CUDA.

#include "lockstep/c_library.h"
#include "lockstep/std_math.h"

#ifdef __HIPCC_RTC__
#include "lockstep/hiprtc_gaps.h"
#else
#include "lockstep/nvrtc_gaps.h"
#ifdef __LOCKSTEP_HIP
#include "lockstep/hip_atomics.h"
#include "lockstep/hip_images.h"
#include "lockstep/hip_intrinsics.h"
#include "lockstep/hip_vectors.h"
#include "lockstep/hip_warps.h"

// Code that tests these takes the path that it takes on AMD, unless it asks for the platform.
#undef __CUDA_ARCH__
#undef __CUDACC__
#define __HIP__ 1
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_NVIDIA__ 1
#ifndef HIP_VERSION_MAJOR
#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 3
#endif
#endif
#endif

#ifdef __LOCKSTEP_HIP
#ifndef HIP_VERSION
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000)
#endif

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

// A struct that a kernel takes may hold these.
typedef struct ihipStream_t* hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;
#endif
