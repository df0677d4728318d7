#include "cuda/workarounds.h"

#include <mutex>
#include <set>

#include "cuda/transfer.h"

namespace lockstep::cuda {
namespace {

struct Library {
  Driver real;
  std::mutex mutex;
  std::set<std::string> worked_around;
};

/// Never destroyed: a recorded program may call the driver from its exit handlers.
Library& library() {
  static auto* const instance = new Library;
  return *instance;
}

const Driver& real() {
  return library().real;
}

template <class Otherwise>
CUresult or_else(const char* call, CUresult result, const Otherwise& otherwise) {
  if (result != CUDA_ERROR_NOT_SUPPORTED) return result;
  result = otherwise();
  if (result == CUDA_SUCCESS) {
    const std::lock_guard lock(library().mutex);
    library().worked_around.insert(call);
  }
  return result;
}

/// `TRY(call, arguments...)(otherwise)`
#define TRY(call, ...)                                                                 \
  [&](const auto& otherwise) {                                                         \
    return or_else(#call, attempt(real().call __VA_OPT__(, ) __VA_ARGS__), otherwise); \
  }

CUresult synchronize_context() {
  return TRY(cuCtxSynchronize)([] { return attempt(real().cuStreamSynchronize, nullptr); });
}

CUresult synchronize_stream(CUstream stream) {
  return TRY(cuStreamSynchronize, stream)([] { return attempt(real().cuCtxSynchronize); });
}

CUresult create_stream(CUstream* stream, unsigned flags) {
  return TRY(cuStreamCreate, stream, flags)([&] {
    *stream = nullptr;
    return CUDA_SUCCESS;
  });
}

CUresult destroy_stream(CUstream stream) {
  return stream == nullptr ? CUDA_SUCCESS : attempt(real().cuStreamDestroy, stream);
}

CUresult set_context(CUcontext context) {
  return TRY(cuCtxSetCurrent, context)([&] {
    CUcontext current = nullptr;
    attempt(real().cuCtxGetCurrent, &current);
    return current == context ? CUDA_SUCCESS : attempt(real().cuCtxPushCurrent, context);
  });
}

CUresult create_context(CUcontext* context, unsigned flags, CUdevice device) {
  return TRY(cuCtxCreate, context, flags, device)([&] {
    const CUresult result = attempt(real().cuDevicePrimaryCtxRetain, context, device);
    return result == CUDA_SUCCESS ? set_context(*context) : result;
  });
}

/// d4r's shim has the normalized and packed formats only in cuArrayCreate.
CUresult create_array(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  const auto as_2d = [&] {
    if (shape->Depth != 0 || (shape->Flags & ~CUDA_ARRAY3D_SURFACE_LDST) != 0)
      return CUDA_ERROR_NOT_SUPPORTED;
    const CUDA_ARRAY_DESCRIPTOR flat{shape->Width, shape->Height, shape->Format, shape->NumChannels};
    return attempt(real().cuArrayCreate, array, &flat);
  };
  const CUresult result = as_2d();
  return result == CUDA_ERROR_NOT_SUPPORTED ? attempt(real().cuArray3DCreate, array, shape) : result;
}

/// Neither of these changes a result, and a launch that needs more shared memory is refused by itself.
CUresult set_attribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return TRY(cuFuncSetAttribute, function, attribute, value)([&] {
    const bool is_hint = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
                         attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    return is_hint ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
  });
}

CUDA_MEMCPY2D slice_of(const CUDA_MEMCPY3D& copy, size_t z) {
  CUDA_MEMCPY2D slice = narrow(copy);
  slice.srcY += (copy.srcZ + z) * copy.srcHeight;
  slice.dstY += (copy.dstZ + z) * copy.dstHeight;
  return slice;
}

/// Between places in linear memory.
CUresult copy_by_slices(const CUDA_MEMCPY3D& copy) {
  CUresult result = CUDA_SUCCESS;
  for (size_t z = 0; z < copy.Depth && result == CUDA_SUCCESS; ++z) {
    const CUDA_MEMCPY2D slice = slice_of(copy, z);
    result = attempt(real().cuMemcpy2DUnaligned, &slice);
    if (result == CUDA_ERROR_NOT_SUPPORTED) result = attempt(real().cuMemcpy2D, &slice);
  }
  return result;
}

/// d4r's shim keeps 10:10:10:2 texels as floats and converts them only in cuMemcpy2D. Its other calls report
/// success and move the floats, so they must not be tried when that one refuses a copy.
CUresult copy_box(const CUDA_MEMCPY3D* copy) {
  const bool from_array = copy->srcMemoryType == CU_MEMORYTYPE_ARRAY;
  const bool to_array = copy->dstMemoryType == CU_MEMORYTYPE_ARRAY;
  if (!from_array && !to_array) return TRY(cuMemcpy3D, copy)([&] { return copy_by_slices(*copy); });
  const bool is_flat = copy->Depth == 1 && !(from_array && copy->srcZ != 0) && !(to_array && copy->dstZ != 0);
  const CUDA_MEMCPY2D slice = slice_of(*copy, 0);
  const CUresult result = is_flat ? attempt(real().cuMemcpy2D, &slice) : CUDA_ERROR_NOT_SUPPORTED;
  return result == CUDA_ERROR_NOT_SUPPORTED ? attempt(real().cuMemcpy3D, copy) : result;
}

CUresult copy_as_row(const Endpoint& from, const Endpoint& to, size_t size) {
  const CUDA_MEMCPY3D copy = to_memcpy(from, to, {size});
  return copy_box(&copy);
}

CUresult upload(CUdeviceptr to, const void* from, size_t size) {
  return TRY(cuMemcpyHtoD, to, from, size)([&] { return copy_as_row(on_host(from), on_device(to), size); });
}

CUresult download(void* to, CUdeviceptr from, size_t size) {
  return TRY(cuMemcpyDtoH, to, from, size)([&] { return copy_as_row(on_device(from), on_host(to), size); });
}

CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return TRY(cuMemcpyDtoD, to, from, size)([&] {
    std::vector<uint8_t> bytes(size);
    const CUresult result = download(bytes.data(), from, size);
    return result == CUDA_SUCCESS ? upload(to, bytes.data(), size) : result;
  });
}

CUresult fill(CUdeviceptr to, unsigned char value, size_t size) {
  return TRY(cuMemsetD8, to, value,
             size)([&] { return upload(to, std::vector<uint8_t>(size, value).data(), size); });
}

/// Synchronous work, in its place on `stream`.
template <class Function, class... Args>
auto in_turn(CUstream stream, Function* function, Args... args) {
  return [=] {
    CUresult result = synchronize_stream(stream);
    if (result == CUDA_SUCCESS) result = function(args...);
    return result == CUDA_SUCCESS ? synchronize_stream(nullptr) : result;
  };
}

CUresult copy_box_on(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return TRY(cuMemcpy3DAsync, copy, stream)(in_turn(stream, copy_box, copy));
}

CUresult upload_on(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return TRY(cuMemcpyHtoDAsync, to, from, size, stream)(in_turn(stream, upload, to, from, size));
}

CUresult download_on(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return TRY(cuMemcpyDtoHAsync, to, from, size, stream)(in_turn(stream, download, to, from, size));
}

CUresult copy_on_device_on(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return TRY(cuMemcpyDtoDAsync, to, from, size, stream)(in_turn(stream, copy_on_device, to, from, size));
}

CUresult fill_on(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return TRY(cuMemsetD8Async, to, value, size, stream)(in_turn(stream, fill, to, value, size));
}

}  // namespace

Driver with_workarounds(const Driver& driver) {
  library().real = driver;
  library().worked_around.clear();
  Driver adapted = driver;
  adapted.cuCtxCreate = create_context;
  adapted.cuCtxSetCurrent = set_context;
  adapted.cuCtxSynchronize = synchronize_context;
  adapted.cuStreamCreate = create_stream;
  adapted.cuStreamDestroy = destroy_stream;
  adapted.cuStreamSynchronize = synchronize_stream;
  adapted.cuArray3DCreate = create_array;
  adapted.cuFuncSetAttribute = set_attribute;
  adapted.cuMemcpy3D = copy_box;
  adapted.cuMemcpyHtoD = upload;
  adapted.cuMemcpyDtoH = download;
  adapted.cuMemcpyDtoD = copy_on_device;
  adapted.cuMemsetD8 = fill;
  adapted.cuMemcpy3DAsync = copy_box_on;
  adapted.cuMemcpyHtoDAsync = upload_on;
  adapted.cuMemcpyDtoHAsync = download_on;
  adapted.cuMemcpyDtoDAsync = copy_on_device_on;
  adapted.cuMemsetD8Async = fill_on;
  return adapted;
}

std::vector<std::string> calls_worked_around() {
  const std::lock_guard lock(library().mutex);
  return {library().worked_around.begin(), library().worked_around.end()};
}

}  // namespace lockstep::cuda
