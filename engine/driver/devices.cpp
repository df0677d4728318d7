#include "engine/driver/devices.h"

#include <array>

#include "cuda/loader.h"

namespace lockstep::engine::driver {
namespace {

using namespace cuda;

/// A shim may refuse any of these questions, which leaves the answer empty.
Device describe_device(const Driver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute name) {
    int value = 0;
    attempt(driver.cuDeviceGetAttribute, &value, name, device);
    return value;
  };
  std::array<char, 256> name{};
  size_t memory = 0;
  int version = 0;
  attempt(driver.cuDeviceGetName, name.data(), static_cast<int>(name.size() - 1), device);
  attempt(driver.cuDeviceTotalMem, &memory, device);
  attempt(driver.cuDriverGetVersion, &version);
  const int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const int minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {.name = name.data(),
          .architecture = major != 0 ? fmt::format("sm_{}{}", major, minor) : "",
          .wave_size = static_cast<uint32_t>(attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)),
          .memory = memory,
          .driver = version != 0 ? fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10) : ""};
}

}  // namespace

std::vector<Device> list_devices(const std::string& library) {
  const Driver driver = open_driver(library);
  int count = 0;
  LOCKSTEP_CU(driver, cuDeviceGetCount, &count);
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    LOCKSTEP_CU(driver, cuDeviceGet, &device, ordinal);
    devices.push_back(describe_device(driver, device));
  }
  return devices;
}

}  // namespace lockstep::engine::driver
