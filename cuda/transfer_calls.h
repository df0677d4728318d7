#pragma once

// What each call that copies or fills asks for, as a CUDA_MEMCPY3D or a CUDA_MEMSET_NODE_PARAMS, or as a
// pointer to the program's own descriptor.

#include "cuda/transfer.h"

// clang-format off
/// BLOCKING(name, request, parameters...) for each blocking call, or PAIR(...) if it has a form `nameAsync` that
/// also takes a stream.
#define LOCKSTEP_TRANSFER_CALLS(BLOCKING, PAIR) \
  PAIR(cuMemcpy, to_memcpy(unified(from), unified(to), {size}), CUdeviceptr to, CUdeviceptr from, size_t size) \
  PAIR(cuMemcpyPeer, to_memcpy(on_device(from), on_device(to), {size}), \
       CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size) \
  PAIR(cuMemcpyHtoD, to_memcpy(on_host(from), on_device(to), {size}), \
       CUdeviceptr to, const void* from, size_t size) \
  PAIR(cuMemcpyDtoH, to_memcpy(on_device(from), on_host(to), {size}), void* to, CUdeviceptr from, size_t size) \
  PAIR(cuMemcpyDtoD, to_memcpy(on_device(from), on_device(to), {size}), \
       CUdeviceptr to, CUdeviceptr from, size_t size) \
  PAIR(cuMemcpyHtoA, to_memcpy(on_host(from), in_array(to, offset), {size}), \
       CUarray to, size_t offset, const void* from, size_t size) \
  PAIR(cuMemcpyAtoH, to_memcpy(in_array(from, offset), on_host(to), {size}), \
       void* to, CUarray from, size_t offset, size_t size) \
  BLOCKING(cuMemcpyDtoA, to_memcpy(on_device(from), in_array(to, offset), {size}), \
           CUarray to, size_t offset, CUdeviceptr from, size_t size) \
  BLOCKING(cuMemcpyAtoD, to_memcpy(in_array(from, offset), on_device(to), {size}), \
           CUdeviceptr to, CUarray from, size_t offset, size_t size) \
  BLOCKING(cuMemcpyAtoA, to_memcpy(in_array(from, from_offset), in_array(to, to_offset), {size}), \
           CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) \
  PAIR(cuMemcpy2D, box, const CUDA_MEMCPY2D* box) \
  BLOCKING(cuMemcpy2DUnaligned, box, const CUDA_MEMCPY2D* box) \
  PAIR(cuMemcpy3D, box, const CUDA_MEMCPY3D* box) \
  PAIR(cuMemcpy3DPeer, box, const CUDA_MEMCPY3D_PEER* box) \
  PAIR(cuMemsetD8, to_memset(to, value, count), CUdeviceptr to, uint8_t value, size_t count) \
  PAIR(cuMemsetD16, to_memset(to, value, count), CUdeviceptr to, uint16_t value, size_t count) \
  PAIR(cuMemsetD32, to_memset(to, value, count), CUdeviceptr to, uint32_t value, size_t count) \
  PAIR(cuMemsetD2D8, to_memset(to, value, count, rows, pitch), \
       CUdeviceptr to, size_t pitch, uint8_t value, size_t count, size_t rows) \
  PAIR(cuMemsetD2D16, to_memset(to, value, count, rows, pitch), \
       CUdeviceptr to, size_t pitch, uint16_t value, size_t count, size_t rows) \
  PAIR(cuMemsetD2D32, to_memset(to, value, count, rows, pitch), \
       CUdeviceptr to, size_t pitch, uint32_t value, size_t count, size_t rows)

/// X(name, operation, the type of its value) for each call that has a stream wait on a word, or write one.
#define LOCKSTEP_WORD_CALLS(X)                                        \
  X(cuStreamWaitValue32, CU_STREAM_MEM_OP_WAIT_VALUE_32, uint32_t)    \
  X(cuStreamWaitValue64, CU_STREAM_MEM_OP_WAIT_VALUE_64, uint64_t)    \
  X(cuStreamWriteValue32, CU_STREAM_MEM_OP_WRITE_VALUE_32, uint32_t)  \
  X(cuStreamWriteValue64, CU_STREAM_MEM_OP_WRITE_VALUE_64, uint64_t)
// clang-format on
