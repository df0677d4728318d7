#pragma once

// Types for parameter blocks, which the host compiler, nvcc and hiprtc must lay out alike.

#include <cstdint>

namespace lockstep::corpus {

#if defined(__CUDACC__) || defined(__HIP__)
template <class T>
using DevicePointer = T*;
#else
template <class T>
using DevicePointer = uint64_t;
#endif

using Texture = unsigned long long;
using Surface = unsigned long long;

struct Extent {
  int32_t width;
  int32_t height;
};

}  // namespace lockstep::corpus
