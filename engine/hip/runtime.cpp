#include "engine/hip/runtime.h"

#include <algorithm>
#include <cstdlib>

#include "base/os/library_names.h"
#include "base/os/shared_library.h"
#include "engine/common/gpu_fault.h"
#include "engine/engine.h"
#include "module/binary/code_object.h"

namespace lockstep::engine::hip {
namespace {

SharedLibrary open_library(const std::string& library) {
  try {
    return SharedLibrary::first_of(library.empty() ? library_names::hip_runtime() : std::vector{library});
  } catch (const Unavailable& error) {
    fail<Unavailable>("no HIP runtime: {}{}", error.what(),
                      library.empty() ? library_names::hip_runtime_advice : "");
  }
}

std::string version_name(int version) {
  return fmt::format("HIP {}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000);
}

std::string text_of(const std::array<char, 256>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

DeviceProperties properties_of(const Runtime& runtime, int device) {
  DeviceProperties properties{};
  LOCKSTEP_HIP(runtime, hipGetDevicePropertiesR0600, &properties, device);
  return properties;
}

}  // namespace

bool Runtime::has_linker() const {
  return hipLinkCreate != nullptr && hipLinkAddData != nullptr && hipLinkComplete != nullptr &&
         hipLinkDestroy != nullptr;
}

Runtime open_runtime(const std::string& library) {
  const SharedLibrary opened = open_library(library);
  Runtime runtime{.path = opened.path()};
#define LOCKSTEP_FIND(name, ...) runtime.name = reinterpret_cast<decltype(runtime.name)>(opened.find(#name));
  LOCKSTEP_HIP_FUNCTIONS(LOCKSTEP_FIND)
  LOCKSTEP_HIP_LINK_FUNCTIONS(LOCKSTEP_FIND)
  LOCKSTEP_FIND(hipGetErrorName)
#undef LOCKSTEP_FIND

  if (runtime.hipRuntimeGetVersion == nullptr)
    fail<Unavailable>("{} is not a HIP runtime: it has no hipRuntimeGetVersion", runtime.path);
  if (const Status status = runtime.hipRuntimeGetVersion(&runtime.version); status != Status::success)
    fail<Unavailable>("{} does not tell its version: {}", runtime.path, describe(runtime, status));
  // Layouts and numbers change between HIP's major versions, which are not ROCm's: TheRock 10.2 has HIP 7.17.
  if (runtime.major() != 6 && runtime.major() != 7)
    fail<Unavailable>("{} is {}, and not of ROCm 6 or 7", runtime.path, version_name(runtime.version));
#define LOCKSTEP_REQUIRE(name, ...) \
  if (runtime.name == nullptr) fail<Unavailable>("{} has no {}", runtime.path, #name);
  LOCKSTEP_HIP_FUNCTIONS(LOCKSTEP_REQUIRE)
#undef LOCKSTEP_REQUIRE
  return runtime;
}

std::vector<Device> list_devices(const Runtime& runtime) {
  int count = 0;
  Status status = runtime.hipInit(0);
  if (status == Status::success) status = runtime.hipGetDeviceCount(&count);
  if (status != Status::success || count <= 0) {
    fail<Unavailable>("no HIP device: {} ({}) finds none{}", runtime.path, version_name(runtime.version),
                      status == Status::success ? "" : ": " + describe(runtime, status));
  }
  int driver = 0;
  LOCKSTEP_HIP(runtime, hipDriverGetVersion, &driver);
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const DeviceProperties properties = properties_of(runtime, ordinal);
    const std::string target = text_of(properties.architecture);
    devices.push_back({.name = text_of(properties.name),
                       .architecture = module::without_features(target),
                       .wave_size = static_cast<uint32_t>(properties.wave_size),
                       .memory = properties.memory,
                       .runtime = version_name(runtime.version),
                       .driver = version_name(driver)});
    if (!target.starts_with("gfx")) devices.back().obstacle = "it does not run AMD's code objects";
  }
  return devices;
}

Target target_of(const Runtime& runtime, int device) {
  const DeviceProperties properties = properties_of(runtime, device);
  return {text_of(properties.architecture), properties.shared_bytes};
}

std::string describe(const Runtime& runtime, Status status) {
  const char* name = runtime.hipGetErrorName != nullptr ? runtime.hipGetErrorName(status) : nullptr;
  return fmt::format("{} ({})", name != nullptr ? name : "HIP error", static_cast<int>(status));
}

void check(const Runtime& runtime, const char* call, Status status) {
  if (status == Status::success) return;
  const std::string message = fmt::format("{} failed with {}", call, describe(runtime, status));
  if (status == Status::illegal_address || status == Status::launch_timeout || status == Status::assertion)
    throw_gpu_fault(static_cast<int>(status), message);
  throw Unsupported(message);
}

Owned<Address> allocate(const Runtime& runtime, uint64_t size) {
  return LOCKSTEP_HIP_OWNED(runtime, hipFree, hipMalloc, size);
}

Address Scratch::reserve(uint64_t size) {
  if (size > size_) {
    memory_ = allocate(runtime_, size);
    size_ = size;
  }
  return memory_.get();
}

}  // namespace lockstep::engine::hip
