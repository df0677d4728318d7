#include "cuda/loader.h"

#include "base/os/library_names.h"

namespace lockstep::cuda {
namespace {

SharedLibrary open_library(const std::string& name) {
  try {
    return SharedLibrary(name);
  } catch (const Unavailable& error) {
    fail<Unavailable>("no CUDA driver: {}", error.what());
  }
}

/// A library that needs no HIP must still start, so a failure is left for the library to report.
void load_hip_runtime_for(const std::string& library) {
  const std::vector<std::string> runtimes = library_names::hip_runtime_for(library);
  if (runtimes.empty()) return;
  try {
    SharedLibrary::first_of(runtimes);
  } catch (const Unavailable&) {
    return;
  }
}

}  // namespace

Driver open_driver(const std::string& library) {
  const std::string name = library.empty() ? library_names::cuda_driver : library;
  if (!library.empty()) load_hip_runtime_for(library);
  const SharedLibrary opened = open_library(name);
  const Driver driver = Driver::load([&](const char* symbol) { return opened.find(symbol); });
  if (driver.cuInit == nullptr) fail<Unavailable>("{} is not a CUDA driver: it has no cuInit", name);
  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
    fail<Unavailable>("no CUDA device: cuInit of {} failed with {}", name, describe(driver, result));
  }
  int devices = 0;
  if (attempt(driver.cuDeviceGetCount, &devices) != CUDA_SUCCESS || devices == 0) {
    fail<Unavailable>("no CUDA device: {} finds none", name);
  }
  return driver;
}

int device_attribute(const Driver& driver, CUdevice device, CUdevice_attribute name) {
  int value = 0;
  attempt(driver.cuDeviceGetAttribute, &value, name, device);
  return value;
}

trace::Device describe_device(const Driver& driver, CUdevice device) {
  char name[256] = {};
  size_t memory = 0;
  int version = 0;
  attempt(driver.cuDeviceGetName, name, static_cast<int>(sizeof name - 1), device);
  attempt(driver.cuDeviceTotalMem, &memory, device);
  attempt(driver.cuDriverGetVersion, &version);
  const int major = device_attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const int minor = device_attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {.name = name,
          .architecture = major != 0 ? fmt::format("sm_{}{}", major, minor) : "",
          .driver = version != 0 ? fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10) : "",
          .memory = memory};
}

std::string describe(const Driver& driver, CUresult result) {
  const auto code = static_cast<unsigned>(result);
  const char* name = nullptr;
  // ZLUDA has only the second.
  for (const auto call : {driver.cuGetErrorName, driver.cuGetErrorString}) {
    if (attempt(call, result, &name) == CUDA_SUCCESS && name != nullptr)
      return fmt::format("{} ({})", name, code);
  }
  return fmt::format("CUDA error {}", code);
}

bool is_fault(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void check(const Driver& driver, const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_NOT_SUPPORTED) {
    fail<Unsupported>("the driver does not support {}: {}", call, describe(driver, result));
  }
  throw DriverError(fmt::format("{} failed with {}", call, describe(driver, result)), result);
}

}  // namespace lockstep::cuda
