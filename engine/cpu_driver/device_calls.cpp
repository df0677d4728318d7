// The driver itself and its devices, which report the limits of compute capability 8.9.

#include "base/os/shared_library.h"
#include "base/thread_pool.h"
#include "cuda/calls.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

int device_attribute(CUdevice_attribute id) {
  switch (id) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return max_threads_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return max_block_depth;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return max_grid_height;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return max_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: return 65536;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT: return DeviceMemory::alignment;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT: return texture_pitch_alignment;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return static_cast<int>(core_count());
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return max_threads_per_block;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture % 10;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
    default:
      // CUDA 13.0 has this many. Most of the rest ask whether a feature is there.
      require(id > 0 && id < 148);
      return 0;
  }
}

/// Looked up in this very library, because the interposer has the same file name and the same exports.
void* own_export(const char* symbol) {
  return SharedLibrary::containing(reinterpret_cast<void*>(&own_export)).find(symbol);
}

}  // namespace

const Driver& own_driver() {
  static const Driver driver = Driver::load(own_export);
  return driver;
}

void cuDriverGetVersion(int* version) {
  required(version) = table_version;
}

void cuGetProcAddress(const char* name, void** function, int version, uint64_t flags,
                      CUdriverProcAddressQueryResult* status) {
  constexpr uint64_t per_thread_flag = 2;
  require(name != nullptr && function != nullptr && version <= table_version && flags <= per_thread_flag);
  const CallInfo* call = find_call(name, version, flags == per_thread_flag);
  *function = call == nullptr ? nullptr : own_export(call->symbol);
  const bool too_old = call == nullptr && find_call(name, table_version, false) != nullptr;
  give(status, *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
               : too_old            ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                    : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

void cuGetProcAddress_v1(const char* name, void** function, int version, uint64_t flags) {
  cuGetProcAddress(name, function, version, flags, nullptr);
  require(*function != nullptr, CUDA_ERROR_NOT_FOUND);
}

/// The tables are private to NVIDIA's driver and runtime, so programs that use the runtime cannot run here.
void cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  give(table, nullptr);
  throw Refusal(CUDA_ERROR_NOT_SUPPORTED);
}

void cuDeviceGetCount(State&, int* count) {
  required(count) = device_count();
}

void cuDeviceGet(State&, CUdevice* device, int ordinal) {
  require_device(ordinal);
  required(device) = ordinal;
}

void cuDeviceGetName(State& state, char* name, int size, CUdevice) {
  require(name != nullptr && size > 0);
  name[state.engine->describe().device.copy(name, size - 1)] = '\0';
}

void cuDeviceGetUuid(State&, CUuuid* id, CUdevice device) {
  required(id) = {"lockstep-cpu"};
  id->bytes[15] = static_cast<char>(device);
}

void cuDeviceGetAttribute(State&, int* value, CUdevice_attribute id, CUdevice) {
  required(value) = device_attribute(id);
}

void cuDeviceCanAccessPeer(State&, int* can, CUdevice device, CUdevice peer) {
  required(can) = device != peer ? 1 : 0;
}

void cuDeviceTotalMem(State&, size_t* bytes, CUdevice) {
  required(bytes) = DeviceMemory::capacity;
}

}  // namespace lockstep::engine::cpu::libcuda
