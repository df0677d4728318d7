#include "tests/engine/hip/mock/device.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/os/child_process.h"
#include "base/parse.h"
#include "engine/cpu/cpu_engine.h"

namespace lockstep::mock {
namespace {

std::string variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void log_traffic(const char* kind, uint64_t size) {
  if (const std::string path = variable("HIP_MOCK_TRAFFIC"); !path.empty())
    std::ofstream(path, std::ios::app) << kind << ' ' << size << '\n';
}

}  // namespace

void Device::count_upload(uint64_t size) const {
  log_traffic("up", size);
}

void Device::count_download(const void* to, uint64_t size) const {
  const auto holds = [&](const auto& entry) {
    return fits(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(entry.first), size,
                entry.second.size());
  };
  log_traffic(std::ranges::any_of(pinned, holds) ? "pinned" : "down", size);
}

void require(bool condition, const std::string& reason, hipError_t error) {
  if (!condition) throw Refusal{error, reason};
}

bool has_defect(std::string_view name) {
  return variable("HIP_MOCK_DEFECT") == name;
}

std::string target() {
  return variable("HIP_MOCK_TARGET", "gfx1201");
}

std::optional<std::filesystem::path> find_twin(const std::string& file) {
  const std::string folders = variable("HIP_MOCK_TWINS") + path_list_separator + LOCKSTEP_ENGINE_TWINS;
  for (const std::string& folder : split(folders, path_list_separator)) {
    if (auto path = std::filesystem::path(folder) / file; exists(path)) return path;
  }
  return std::nullopt;
}

Device& device() {
  static auto* const state = new Device{engine::cpu::create({})};
  return *state;
}

hipError_t guarded(const char* call, const std::function<void(Device&)>& body) {
  if (has_defect("no-device")) return hipErrorNoDevice;
  if (device().sticky != hipSuccess) return device().sticky;
  Refusal refusal{hipErrorInvalidValue};
  try {
    body(device());
    return device().sticky;
  } catch (const Refusal& thrown) {
    refusal = thrown;
  } catch (const Unsupported& error) {
    refusal = {hipErrorNotSupported, error.what()};
  } catch (const std::exception& error) {
    refusal.reason = error.what();
  }
  std::fprintf(stderr, "HIP mock: %s: %s\n", call, refusal.reason.c_str());
  return refusal.error;
}

HIP_CALL hipInit(unsigned flags) {
  if (has_defect("crash")) std::raise(SIGSEGV);
  if (has_defect("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
  return guarded(__func__, [&](Device&) { require(flags == 0, "the flags are not 0"); });
}

HIP_CALL hipRuntimeGetVersion(int* result) {
  *result = has_defect("rocm5") ? 50'731'921 : version;
  return hipSuccess;
}

HIP_CALL hipDriverGetVersion(int* result) {
  return hipRuntimeGetVersion(result);
}

HIP_CALL hipGetDeviceCount(int* count) {
  return guarded(__func__, [&](Device&) { *count = 1; });
}

HIP_CALL hipSetDevice(int ordinal) {
  return guarded(__func__, [&](Device&) { require(ordinal == 0, "no such device", hipErrorInvalidDevice); });
}

HIP_CALL hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int ordinal) {
  return guarded(__func__, [&](Device&) {
    require(ordinal == 0, "no such device", hipErrorInvalidDevice);
    std::memset(properties, 'x', sizeof *properties);
    std::snprintf(properties->name, sizeof properties->name, "HIP mock");
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", target().c_str());
    properties->totalGlobalMem = size_t{16} << 30;
    properties->sharedMemPerBlock = shared_bytes_per_block;
    properties->warpSize = target().starts_with("gfx9") ? 64 : 32;
  });
}

HIP_CALL hipDeviceSynchronize() {
  return guarded(__func__, [&](Device& state) {
    state.sticky = state.pending;
    state.busy = false;
  });
}

extern "C" __attribute__((visibility("default"))) const char* hipGetErrorName(hipError_t error) {
  switch (error) {
    case hipErrorInvalidValue: return "hipErrorInvalidValue";
    case hipErrorNoDevice: return "hipErrorNoDevice";
    case hipErrorInvalidImage: return "hipErrorInvalidImage";
    case hipErrorIllegalAddress: return "hipErrorIllegalAddress";
    case hipErrorLaunchFailure: return "hipErrorLaunchFailure";
    case hipErrorNotSupported: return "hipErrorNotSupported";
    default: return "hipErrorUnknown";
  }
}

}  // namespace lockstep::mock
