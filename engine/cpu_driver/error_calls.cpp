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
#include "cuda/result_names.inc"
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
  } catch (const DriverError& error) {
    return error.result();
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

void cuGetErrorName(CUresult result, const char** name) {
  give(name, name_of(result));
  require(required(name) != nullptr);
}

/// For the result of this thread's last refused call, gives the cause: the instruction, address or line.
void cuGetErrorString(CUresult result, const char** text) {
  if (text == nullptr || result != last_result || last_reason == nullptr) return cuGetErrorName(result, text);
  *text = last_reason;
}

}  // namespace lockstep::engine::cpu::libcuda
