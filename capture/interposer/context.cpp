#include "capture/interposer/context.h"

#include <algorithm>

#include "base/os/shared_memory.h"

namespace lockstep::capture {

using namespace cuda;

std::optional<CUresult> fault_in(const std::exception& error) {
  const auto* refusal = dynamic_cast<const DriverError*>(&error);
  if (refusal == nullptr) return std::nullopt;
  const CUresult result = refusal->result();
  return is_fault(result) || result == CUDA_ERROR_DEINITIALIZED ? std::optional(result) : std::nullopt;
}

Context::Context(const Driver& driver, CUcontext handle) : driver_(driver), handle_(handle) {
  LOCKSTEP_CU(driver_, cuCtxGetDevice, &device_);
}

void Context::abandon() {
  for (std::unique_ptr<Fingerprinter>& owned : fingerprinters_) {
    if (owned) owned->abandon();
    owned.reset();
  }
  driver_ = {};
}

uint32_t Context::architecture() const {
  int major = 0;
  int minor = 0;
  LOCKSTEP_CU(driver_, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device_);
  LOCKSTEP_CU(driver_, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device_);
  return major * 10 + minor;
}

Fingerprinter& Context::fingerprinter(bool exposed) {
  std::unique_ptr<Fingerprinter>& owned = fingerprinters_[exposed ? 1 : 0];
  if (!owned) owned = std::make_unique<Fingerprinter>(driver_);
  return *owned;
}

void Context::release_handles() {
  for (const std::unique_ptr<Fingerprinter>& owned : fingerprinters_) {
    if (owned) owned->release_handles();
  }
}

CUstream Context::private_stream() {
  if (stream_ == nullptr) LOCKSTEP_CU(driver_, cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  return stream_;
}

void Context::zero(const Memory& memory) {
  CUstream stream = private_stream();
  if (memory.array == nullptr) {
    LOCKSTEP_CU(driver_, cuMemsetD8Async, memory.address, 0, memory.size, stream);
    LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
    return;
  }
  // No call fills an array.
  constexpr uint64_t band_bytes = 4 << 20;
  const trace::ArrayShape& shape = memory.shape;
  const uint64_t band = std::clamp<uint64_t>(band_bytes / shape.row_bytes(), 1, shape.rows());
  const Bytes zeros(band * shape.row_bytes());
  Endpoint to = in_array(memory.array);
  for (to.z = 0; to.z < shape.slices(); ++to.z) {
    for (to.y = 0; to.y < shape.rows(); to.y += band) {
      const CUDA_MEMCPY3D copy =
          to_memcpy(on_host(zeros.data()), to, {shape.row_bytes(), std::min(band, shape.rows() - to.y)});
      LOCKSTEP_CU(driver_, cuMemcpy3DAsync, &copy, stream);
    }
  }
  LOCKSTEP_CU(driver_, cuStreamSynchronize, stream);
}

Bytes Context::read(const Memory& memory) {
  Bytes bytes(memory.size);
  LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, bytes.data(), memory.address, memory.size, private_stream());
  LOCKSTEP_CU(driver_, cuStreamSynchronize, private_stream());
  return bytes;
}

std::vector<size_t> Context::sift(std::span<const PageSpan> pages, const Granules& targets,
                                  uint32_t highest_handle) {
  if (!sieve_) sieve_.emplace(driver_);
  return sieve_->sift(pages, targets, highest_handle, private_stream());
}

Staging Context::take_staging(uint64_t size) {
  const uint64_t capacity = std::bit_ceil(std::max<uint64_t>(size, 4096));
  if (auto spare = spare_staging_.extract(capacity)) return std::move(spare.mapped());
  return {LOCKSTEP_CU_OWNED(driver_, cuMemFreeHost, cuMemHostAlloc, capacity, 0),
          LOCKSTEP_CU_OWNED(driver_, cuEventDestroy, cuEventCreate, CU_EVENT_DISABLE_TIMING), capacity};
}

Staging Context::stage(const Memory& memory, const trace::Place& place, const trace::Extent& extent,
                       CUstream stream) {
  Staging staging = take_staging(extent.bytes());
  if (memory.array == nullptr && extent.bytes() == extent.width) {
    LOCKSTEP_CU(driver_, cuMemcpyDtoHAsync, staging.memory.get(), memory.address + place.offset, extent.width,
                stream);
  } else {
    const CUDA_MEMCPY3D copy =
        to_memcpy(to_endpoint(memory, place, extent), on_host(staging.memory.get()), extent);
    LOCKSTEP_CU(driver_, cuMemcpy3DAsync, &copy, stream);
  }
  LOCKSTEP_CU(driver_, cuEventRecord, staging.arrived.get(), stream);
  return staging;
}

void Context::recycle(Staging staging) {
  const uint64_t capacity = staging.capacity;
  spare_staging_.emplace(capacity, std::move(staging));
}

CUdeviceptr Context::map(MutableByteView host) {
  // Asked each time: the registration ends with the context that made it, which may be another.
  CUdeviceptr address = 0;
  const auto is_mapped = [&] {
    return attempt(driver_.cuMemHostGetDevicePointer, &address, host.data(), 0) == CUDA_SUCCESS;
  };
  if (can_map_ && !is_mapped()) {
    map_pages(host.data(), host.size());
    attempt(driver_.cuMemHostRegister, host.data(), host.size(),
            CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    can_map_ = is_mapped();
  }
  return can_map_ ? address : 0;
}

ContextScope::ContextScope(const Driver& driver, CUcontext context) : driver_(driver) {
  CUcontext current = nullptr;
  LOCKSTEP_CU(driver_, cuCtxGetCurrent, &current);
  if (current == context) return;
  LOCKSTEP_CU(driver_, cuCtxPushCurrent, context);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) attempt(driver_.cuCtxPopCurrent, &popped);
}

}  // namespace lockstep::capture
