#include "cuda/issue.h"

namespace lockstep::cuda {
namespace {

/// The address of one end of a copy that is a single row; 0 in an array.
CUdeviceptr row_start(CUmemorytype type, const void* host, CUdeviceptr device, size_t offset) {
  if (type == CU_MEMORYTYPE_ARRAY) return 0;
  return (type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uintptr_t>(host) : device) + offset;
}

}  // namespace

CUresult issue_copy(const Driver& driver, const CUDA_MEMCPY3D& box, CUstream stream) {
  // A row may be longer than any pitch.
  const CUdeviceptr from = row_start(box.srcMemoryType, box.srcHost, box.srcDevice, box.srcXInBytes);
  const CUdeviceptr to = row_start(box.dstMemoryType, box.dstHost, box.dstDevice, box.dstXInBytes);
  const bool is_row = box.Height == 1 && box.Depth == 1 && (box.srcY | box.srcZ | box.dstY | box.dstZ) == 0;
  return is_row && from != 0 && to != 0 ? attempt(driver.cuMemcpyAsync, to, from, box.WidthInBytes, stream)
                                        : attempt(driver.cuMemcpy3DAsync, &box, stream);
}

CUresult issue_fill(const Driver& driver, const CUDA_MEMSET_NODE_PARAMS& fill, CUstream stream) {
  const auto issue_as = [&](auto value, auto* row, auto* rows) {
    return fill.height == 1 ? attempt(row, fill.dst, value, fill.width, stream)
                            : attempt(rows, fill.dst, fill.pitch, value, fill.width, fill.height, stream);
  };
  switch (fill.elementSize) {
    case 1:
      return issue_as(static_cast<uint8_t>(fill.value), driver.cuMemsetD8Async, driver.cuMemsetD2D8Async);
    case 2:
      return issue_as(static_cast<uint16_t>(fill.value), driver.cuMemsetD16Async, driver.cuMemsetD2D16Async);
    default: return issue_as(fill.value, driver.cuMemsetD32Async, driver.cuMemsetD2D32Async);
  }
}

}  // namespace lockstep::cuda
