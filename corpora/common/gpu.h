#pragma once

// Thin owners of driver objects. The corpus shares only declarations with Lockstep, so that a fault in
// Lockstep cannot hide by being made twice.

#include <vector>

#include "corpora/common/device_types.h"
#include "cuda/driver.h"

/// Calls a driver function, and throws if it fails or the driver lacks it.
#define CU(function, ...)                                                                     \
  ::lockstep::corpus::check(#function, ::lockstep::corpus::driver.function != nullptr         \
                                           ? ::lockstep::corpus::driver.function(__VA_ARGS__) \
                                           : ::lockstep::cuda::CUDA_ERROR_NOT_SUPPORTED)

namespace lockstep::corpus {

using namespace cuda;

/// Set once, before any other use of this header.
inline Driver driver;

/// The system's driver, through dlopen.
Driver open_driver();

void check(const char* call, CUresult result);

/// Base of the owners: none can be copied or moved.
struct Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
};

/// A current context on device 0.
class Context : Owner {
 public:
  enum class Kind { own, primary };

  explicit Context(Kind kind);
  ~Context();

 private:
  Kind kind_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

class Module : Owner {
 public:
  explicit Module(const std::vector<char>& image) { CU(cuModuleLoadData, &module_, image.data()); }
  ~Module() { driver.cuModuleUnload(module_); }

  CUfunction kernel(const char* name) const;
  CUdeviceptr variable(const char* name) const;

 private:
  CUmodule module_ = nullptr;
};

struct Buffer : Owner {
  explicit Buffer(size_t size) { CU(cuMemAlloc, &address, size); }
  Buffer(size_t row_bytes, size_t rows) { CU(cuMemAllocPitch, &address, &pitch, row_bytes, rows, 8); }
  ~Buffer() { driver.cuMemFree(address); }

  CUdeviceptr address = 0;
  size_t pitch = 0;
};

/// An array, and a surface on it.
struct Image : Owner {
  Image(Extent extent, CUarray_format format, unsigned channels);
  /// Takes over an array that was made in another way.
  explicit Image(CUarray made);
  ~Image();

  CUarray array = nullptr;
  CUsurfObject surface = 0;
};

CUDA_RESOURCE_DESC resource(CUarray array);

/// A texture that clamps.
struct Sampler : Owner {
  Sampler(const CUDA_RESOURCE_DESC& source, CUfilter_mode filter, unsigned flags = 0);
  ~Sampler() { driver.cuTexObjectDestroy(texture); }

  CUtexObject texture = 0;
};

/// One end of a 2D copy.
struct Place {
  CUmemorytype type;
  void* host = nullptr;
  CUdeviceptr device = 0;
  CUarray array = nullptr;
  size_t pitch = 0;
  size_t x_bytes = 0;
  size_t y = 0;

  static Place on_host(void* rows, size_t pitch);
  static Place on_device(CUdeviceptr rows, size_t pitch);
  static Place in(const Image& image);
  Place at(size_t column_bytes, size_t row) const;
};

CUDA_MEMCPY2D describe_copy(const Place& from, const Place& to, size_t row_bytes, size_t rows);

}  // namespace lockstep::corpus
