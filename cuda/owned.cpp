#include "cuda/owned.h"

#include <algorithm>
#include <array>

namespace lockstep::cuda {
namespace {

/// The JIT's log as the end of a one-line message.
std::string as_suffix(std::string log) {
  log.erase(log.find_last_not_of('\n') + 1);
  std::ranges::replace(log, '\n', ' ');
  return log.empty() ? log : ": " + log;
}

}  // namespace

Owned<CUdeviceptr> allocate(const Driver& driver, uint64_t size) {
  return LOCKSTEP_CU_OWNED(driver, cuMemFree, cuMemAlloc, size);
}

Owned<CUmodule> load_module(const Driver& driver, ByteView image) {
  // The driver is not told the size: it reads PTX up to a NUL.
  Bytes terminated(image.size() + sizeof(uint64_t));
  std::ranges::copy(image, terminated.begin());

  std::array<char, 1024> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  CUresult result = attempt(driver.cuModuleLoadDataEx, &module, terminated.data(), options.size(),
                            options.data(), values.data());
  if (result == CUDA_ERROR_NOT_SUPPORTED)
    result = attempt(driver.cuModuleLoadData, &module, terminated.data());
  if (result != CUDA_SUCCESS) {
    fail<Unsupported>("the driver cannot load the module: cuModuleLoadData gave {}{}",
                      describe(driver, result), as_suffix(log.data()));
  }
  return {module, driver.cuModuleUnload};
}

CUfunction find_kernel(const Driver& driver, CUmodule module, const std::string& name) {
  CUfunction kernel = nullptr;
  const CUresult result = attempt(driver.cuModuleGetFunction, &kernel, module, name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND)
    fail<Unsupported>(
        "the driver dropped kernel {}, as ZLUDA does when it cannot parse a kernel or its module", name);
  if (result != CUDA_SUCCESS) {
    fail<Unsupported>("the driver cannot load kernel {}: cuModuleGetFunction gave {}", name,
                      describe(driver, result));
  }
  return kernel;
}

}  // namespace lockstep::cuda
