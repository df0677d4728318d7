// The names and explanations of results.

#include <mutex>
#include <set>

#include "base/memory_limit.h"
#include "engine/cpu_driver/state.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

/// Why this thread's last refused call failed, if there is more to say than its result.
thread_local CUresult last_result = CUDA_SUCCESS;
thread_local const char* last_reason = nullptr;

/// Programs keep the strings that cuGetErrorString gives them, so none is ever freed.
const char* keep(const char* text) {
  static std::mutex mutex;
  static auto* const kept = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return kept->emplace(text).first->c_str();
}

CUresult remember(CUresult result, const std::exception& error) {
  last_result = result;
  last_reason = *error.what() == '\0' ? nullptr : keep(error.what());
  return result;
}

const char* name_of(CUresult result) {
#define LOCKSTEP_NAME(name) \
  case name: return #name;
  switch (result) {
    LOCKSTEP_NAME(CUDA_SUCCESS)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_VALUE)
    LOCKSTEP_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    LOCKSTEP_NAME(CUDA_ERROR_NOT_INITIALIZED)
    LOCKSTEP_NAME(CUDA_ERROR_DEINITIALIZED)
    LOCKSTEP_NAME(CUDA_ERROR_STUB_LIBRARY)
    LOCKSTEP_NAME(CUDA_ERROR_NO_DEVICE)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_DEVICE)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_IMAGE)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_CONTEXT)
    LOCKSTEP_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
    LOCKSTEP_NAME(CUDA_ERROR_UNSUPPORTED_LIMIT)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_PTX)
    LOCKSTEP_NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_SOURCE)
    LOCKSTEP_NAME(CUDA_ERROR_FILE_NOT_FOUND)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_HANDLE)
    LOCKSTEP_NAME(CUDA_ERROR_NOT_FOUND)
    LOCKSTEP_NAME(CUDA_ERROR_NOT_READY)
    LOCKSTEP_NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    LOCKSTEP_NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    LOCKSTEP_NAME(CUDA_ERROR_LAUNCH_TIMEOUT)
    LOCKSTEP_NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    LOCKSTEP_NAME(CUDA_ERROR_ASSERT)
    LOCKSTEP_NAME(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    LOCKSTEP_NAME(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
    LOCKSTEP_NAME(CUDA_ERROR_HARDWARE_STACK_ERROR)
    LOCKSTEP_NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION)
    LOCKSTEP_NAME(CUDA_ERROR_MISALIGNED_ADDRESS)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_ADDRESS_SPACE)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_PC)
    LOCKSTEP_NAME(CUDA_ERROR_LAUNCH_FAILED)
    LOCKSTEP_NAME(CUDA_ERROR_NOT_PERMITTED)
    LOCKSTEP_NAME(CUDA_ERROR_NOT_SUPPORTED)
    LOCKSTEP_NAME(CUDA_ERROR_ILLEGAL_STATE)
    LOCKSTEP_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    LOCKSTEP_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    LOCKSTEP_NAME(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED)
    LOCKSTEP_NAME(CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
    LOCKSTEP_NAME(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
    LOCKSTEP_NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE)
    LOCKSTEP_NAME(CUDA_ERROR_UNKNOWN)
    default: return nullptr;
  }
#undef LOCKSTEP_NAME
}

}  // namespace

CUresult result_of_exception() {
  try {
    throw;
  } catch (const Refusal& error) {
    return remember(error.result(), error);
  } catch (const Unsupported& error) {
    return remember(CUDA_ERROR_NOT_SUPPORTED, error);
  } catch (const Error& error) {
    return remember(CUDA_ERROR_INVALID_VALUE, error);
  } catch (const std::bad_alloc&) {
    return remember(CUDA_ERROR_OUT_OF_MEMORY, OutOfMemory());
  } catch (const std::exception& error) {
    return remember(CUDA_ERROR_UNKNOWN, error);
  }
}

LOCKSTEP_EXPORT cuGetErrorName(CUresult result, const char** name) {
  give(name, name_of(result));
  return name != nullptr && *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/// For the result of this thread's last refused call, gives the cause: the instruction, address or line.
LOCKSTEP_EXPORT cuGetErrorString(CUresult result, const char** text) {
  if (text == nullptr || result != last_result || last_reason == nullptr) return cuGetErrorName(result, text);
  *text = last_reason;
  return CUDA_SUCCESS;
}

}  // namespace lockstep::engine::cpu::libcuda
