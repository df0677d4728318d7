#pragma once

// What both nvcc and hipcc have, and NVRTC lacks.

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define offsetof(type, member) static_cast<size_t>(__INTADDR__(&static_cast<type*>(nullptr)->member))

// NVRTC would ignore these attributes, and make a scalar. This way it names them in an error.
#define ext_vector_type(...) aligned(ext_vector_type)
#define __ext_vector_type__(...) aligned(ext_vector_type)
#define __vector_size__(...) aligned(__vector_size__)

/// Marks the kernels that reach it as needing AMD. See amd_only.h.
#define __LOCKSTEP_NEEDS(what) asm volatile("lockstep_needs " what)

/// Without a rounding, the assembler may fuse an instruction with its neighbour.
#ifdef __LOCKSTEP_UNFUSED
#define __LOCKSTEP_ROUNDING ".rn"
#else
#define __LOCKSTEP_ROUNDING ""
#endif

#define __builtin_ceilf ::ceilf
#define __builtin_copysignf ::copysignf
#define __builtin_cosf ::cosf
#define __builtin_exp2f ::exp2f
#define __builtin_expf ::expf
#define __builtin_fabs ::fabs
#define __builtin_fabsf ::fabsf
#define __builtin_floorf ::floorf
#define __builtin_fma ::fma
#define __builtin_fmaf ::fmaf
#define __builtin_fmaxf ::fmaxf
#define __builtin_fminf ::fminf
#define __builtin_ldexpf ::ldexpf
#define __builtin_log2f ::log2f
#define __builtin_logf ::logf
#define __builtin_powf ::powf
#define __builtin_rintf ::rintf
#define __builtin_roundf ::roundf
#define __builtin_sinf ::sinf
#define __builtin_sqrt ::sqrt
#define __builtin_sqrtf ::sqrtf
#define __builtin_truncf ::truncf
#define __builtin_inff() INFINITY
#define __builtin_huge_valf() INFINITY
#define __builtin_nanf(payload) NAN
#define __builtin_memcpy ::memcpy
#define __builtin_memset ::memset
#define __builtin_offsetof offsetof
#define __builtin_trap ::__trap
#define __builtin_popcount ::__popc
#define __builtin_popcountll ::__popcll
#define __builtin_clz ::__clz
#define __builtin_clzll ::__clzll
#define __builtin_ctz(word) ::__clz(::__brev(word))
#define __builtin_ctzll(word) ::__clzll(::__brevll(word))
#define __builtin_bitreverse32 ::__brev

#ifndef __LOCKSTEP_HIP
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F __int_as_float(0x7fffffff)
#define CUDART_PI_F 3.141592654f
#define CUDART_INF HUGE_VAL
#define CUDART_PI M_PI
#endif
