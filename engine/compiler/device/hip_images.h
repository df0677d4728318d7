#pragma once

// Textures and surfaces. HIP's handles are pointers, which here hold the bits of CUDA's.

#include "lockstep/hip_vectors.h"

typedef struct __hip_texture* hipTextureObject_t;
typedef struct __hip_surface* hipSurfaceObject_t;

#define hipBoundaryModeZero cudaBoundaryModeZero
#define hipBoundaryModeClamp cudaBoundaryModeClamp
#define hipBoundaryModeTrap cudaBoundaryModeTrap

namespace __lockstep {
template <class _T>
auto to_cuda(_T value) {
  return __builtin_bit_cast(typename cuda_type<_T>::type, value);
}

template <>
struct cuda_type<hipTextureObject_t> {
  using type = cudaTextureObject_t;
};
template <>
struct cuda_type<hipSurfaceObject_t> {
  using type = cudaSurfaceObject_t;
};
}  // namespace __lockstep

#define __LOCKSTEP_TEXTURE(name)                                                                           \
  template <class _T, class... _Place>                                                                     \
  _T name(hipTextureObject_t image, _Place... place) {                                                     \
    using Texel = typename __lockstep::cuda_type<_T>::type;                                                \
    return __builtin_bit_cast(_T, name<Texel>(__lockstep::to_cuda(image), __lockstep::to_cuda(place)...)); \
  }                                                                                                        \
  template <class _T, class... _Place>                                                                     \
  void name(_T* texel, hipTextureObject_t image, _Place... place) {                                        \
    *texel = name<_T>(image, place...);                                                                    \
  }

// Outside a surface AMD reads zeros and drops stores, where CUDA's default is to trap.
#define __LOCKSTEP_SURFACE(shape, parameters, ...)                                                    \
  template <class _T>                                                                                 \
  _T surf##shape##read(hipSurfaceObject_t image, __LOCKSTEP_LIST parameters, int = 0) {               \
    using Texel = typename __lockstep::cuda_type<_T>::type;                                           \
    return __builtin_bit_cast(                                                                        \
        _T, surf##shape##read<Texel>(__lockstep::to_cuda(image), __VA_ARGS__, cudaBoundaryModeZero)); \
  }                                                                                                   \
  template <class _T>                                                                                 \
  void surf##shape##read(_T* texel, hipSurfaceObject_t image, __LOCKSTEP_LIST parameters, int = 0) {  \
    *texel = surf##shape##read<_T>(image, __VA_ARGS__);                                               \
  }                                                                                                   \
  template <class _T>                                                                                 \
  void surf##shape##write(_T texel, hipSurfaceObject_t image, __LOCKSTEP_LIST parameters, int = 0) {  \
    surf##shape##write(__lockstep::to_cuda(texel), __lockstep::to_cuda(image), __VA_ARGS__,           \
                       cudaBoundaryModeZero);                                                         \
  }
#define __LOCKSTEP_LIST(...) __VA_ARGS__

// clang-format off
__LOCKSTEP_TEXTURE(tex1Dfetch) __LOCKSTEP_TEXTURE(tex2Dgather)
__LOCKSTEP_TEXTURE(tex1D) __LOCKSTEP_TEXTURE(tex1DLod) __LOCKSTEP_TEXTURE(tex1DGrad)
__LOCKSTEP_TEXTURE(tex2D) __LOCKSTEP_TEXTURE(tex2DLod) __LOCKSTEP_TEXTURE(tex2DGrad)
__LOCKSTEP_TEXTURE(tex3D) __LOCKSTEP_TEXTURE(tex3DLod) __LOCKSTEP_TEXTURE(tex3DGrad)
__LOCKSTEP_TEXTURE(tex1DLayered) __LOCKSTEP_TEXTURE(tex1DLayeredLod) __LOCKSTEP_TEXTURE(tex1DLayeredGrad)
__LOCKSTEP_TEXTURE(tex2DLayered) __LOCKSTEP_TEXTURE(tex2DLayeredLod) __LOCKSTEP_TEXTURE(tex2DLayeredGrad)
__LOCKSTEP_TEXTURE(texCubemap) __LOCKSTEP_TEXTURE(texCubemapLod) __LOCKSTEP_TEXTURE(texCubemapGrad)
__LOCKSTEP_TEXTURE(texCubemapLayered) __LOCKSTEP_TEXTURE(texCubemapLayeredLod)
__LOCKSTEP_TEXTURE(texCubemapLayeredGrad)

__LOCKSTEP_SURFACE(1D, (int x), x)
__LOCKSTEP_SURFACE(2D, (int x, int y), x, y)
__LOCKSTEP_SURFACE(3D, (int x, int y, int z), x, y, z)
__LOCKSTEP_SURFACE(1DLayered, (int x, int layer), x, layer)
__LOCKSTEP_SURFACE(2DLayered, (int x, int y, int layer), x, y, layer)
__LOCKSTEP_SURFACE(Cubemap, (int x, int y, int face), x, y, face)
#undef __LOCKSTEP_TEXTURE
#undef __LOCKSTEP_SURFACE
#undef __LOCKSTEP_LIST
    // clang-format on
