#include "corpora/common/gpu.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace lockstep::corpus {
namespace {

CUarray create_array(Extent extent, CUarray_format format, unsigned channels) {
  CUDA_ARRAY3D_DESCRIPTOR descriptor{};
  descriptor.Width = extent.width;
  descriptor.Height = extent.height;
  descriptor.Format = format;
  descriptor.NumChannels = channels;
  descriptor.Flags = CUDA_ARRAY3D_SURFACE_LDST;
  CUarray array = nullptr;
  CU(cuArray3DCreate, &array, &descriptor);
  return array;
}

}  // namespace

Driver open_driver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return Driver::load([&](const char* symbol) { return dlsym(library, symbol); });
}

void check(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed with CUDA error " + std::to_string(result));
}

Context::Context(Kind kind) : kind_(kind) {
  CU(cuInit, 0);
  CU(cuDeviceGet, &device_, 0);
  if (kind == Kind::own) {
    CU(cuCtxCreate, &context_, 0, device_);
  } else {
    CU(cuDevicePrimaryCtxRetain, &context_, device_);
    CU(cuCtxSetCurrent, context_);
  }
}

Context::~Context() {
  if (kind_ == Kind::own) {
    driver.cuCtxDestroy(context_);
  } else {
    driver.cuDevicePrimaryCtxRelease(device_);
  }
}

CUdeviceptr Module::variable(const char* name) const {
  CUdeviceptr address = 0;
  size_t size = 0;
  CU(cuModuleGetGlobal, &address, &size, module_, name);
  return address;
}

CUfunction Module::kernel(const char* name) const {
  CUfunction function = nullptr;
  CU(cuModuleGetFunction, &function, module_, name);
  return function;
}

Image::Image(Extent extent, CUarray_format format, unsigned channels)
    : Image(create_array(extent, format, channels)) {}

Image::Image(CUarray made) : array(made) {
  const CUDA_RESOURCE_DESC source = resource(array);
  CU(cuSurfObjectCreate, &surface, &source);
}

Image::~Image() {
  driver.cuSurfObjectDestroy(surface);
  driver.cuArrayDestroy(array);
}

CUDA_RESOURCE_DESC resource(CUarray array) {
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_ARRAY;
  source.res.array.hArray = array;
  return source;
}

Sampler::Sampler(const CUDA_RESOURCE_DESC& source, CUfilter_mode filter, unsigned flags) {
  CUDA_TEXTURE_DESC sampling{};
  for (CUaddress_mode& mode : sampling.addressMode) mode = CU_TR_ADDRESS_MODE_CLAMP;
  sampling.filterMode = filter;
  sampling.flags = flags;
  CU(cuTexObjectCreate, &texture, &source, &sampling, nullptr);
}

Place Place::on_host(void* rows, size_t pitch) {
  return {.type = CU_MEMORYTYPE_HOST, .host = rows, .pitch = pitch};
}

Place Place::on_device(CUdeviceptr rows, size_t pitch) {
  return {.type = CU_MEMORYTYPE_DEVICE, .device = rows, .pitch = pitch};
}

Place Place::in(const Image& image) {
  return {.type = CU_MEMORYTYPE_ARRAY, .array = image.array};
}

Place Place::at(size_t column_bytes, size_t row) const {
  return {type, host, device, array, pitch, column_bytes, row};
}

CUDA_MEMCPY2D describe_copy(const Place& from, const Place& to, size_t row_bytes, size_t rows) {
  return {from.x_bytes, from.y,  from.type, from.host, from.device, from.array, from.pitch, to.x_bytes,
          to.y,         to.type, to.host,   to.device, to.array,    to.pitch,   row_bytes,  rows};
}

}  // namespace lockstep::corpus
