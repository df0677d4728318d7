#pragma once

// <hip/hip_bf16.h> and <cuda_bf16.h>. ROCm 6.3's own does not compile under its hiprtc. The macro tells of a
// hiprtc that has it built in.

#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_

#include "lockstep/bfloat16_format.h"

#ifdef __LOCKSTEP_HIP
#define __LOCKSTEP_BF16 __hip_bfloat16
#define __LOCKSTEP_BF162 __hip_bfloat162
#else
#define __LOCKSTEP_BF16 __nv_bfloat16
#define __LOCKSTEP_BF162 __nv_bfloat162
#endif

#define __LOCKSTEP_ONE __LOCKSTEP_BF16
#define __LOCKSTEP_TWO __LOCKSTEP_BF162
#define __LOCKSTEP_FORMAT __lockstep::bfloat16_format
#include "lockstep/small_float.h"

#define _One __LOCKSTEP_BF16
#define _Two __LOCKSTEP_BF162
#define _Function __device__ inline

// clang-format off
_Function _One __double2bfloat16(double a) { return a; }
_Function _One __float2bfloat16(float a) { return a; }
_Function float __bfloat162float(_One a) { return a; }
_Function short __bfloat16_as_short(_One a) { return a.__x; }
_Function ushort __bfloat16_as_ushort(_One a) { return a.__x; }
_Function _One __short_as_bfloat16(short bits) { return _One::__of(bits); }
_Function _One __ushort_as_bfloat16(ushort bits) { return _One::__of(bits); }

_Function _Two __halves2bfloat162(_One low, _One high) { return {low, high}; }
_Function _Two __bfloat162bfloat162(_One a) { return {a, a}; }
_Function _Two __float22bfloat162_rn(float2 a) { return {a.x, a.y}; }
_Function float2 __bfloat1622float2(_Two a) { return make_float2(a.x, a.y); }
_Function _One __low2bfloat16(_Two a) { return a.x; }
_Function _One __high2bfloat16(_Two a) { return a.y; }
_Function _Two __low2bfloat162(_Two a) { return {a.x, a.x}; }
_Function _Two __high2bfloat162(_Two a) { return {a.y, a.y}; }
_Function _Two __lows2bfloat162(_Two a, _Two b) { return {a.x, b.x}; }
_Function _Two __highs2bfloat162(_Two a, _Two b) { return {a.y, b.y}; }

#ifndef __LOCKSTEP_HIP
typedef _One nv_bfloat16;
typedef _Two nv_bfloat162;
_Function _One __float2bfloat16_rn(float a) { return a; }
_Function _One __float2bfloat16_rz(float a) { return isnan(a) ? _One(a) : _One::__of(__float_as_uint(a) >> 16); }
_Function _One __int2bfloat16_rn(int a) { return a; }
_Function int __bfloat162int_rn(_One a) { return rintf(a); }
_Function int __bfloat162int_rz(_One a) { return float(a); }
_Function _Two make_bfloat162(_One low, _One high) { return {low, high}; }
_Function _Two __float2bfloat162_rn(float a) { return {a, a}; }
_Function _Two __floats2bfloat162_rn(float low, float high) { return {low, high}; }
#endif
// clang-format on

#undef _Function
#undef _Two
#undef _One

#endif
