#include "engine/cpu_driver/state.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "base/os/this_process.h"
#include "engine/cpu/cpu_engine.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

std::mutex driver_lock;
/// Set by cuInit and never destroyed: programs make calls from their exit handlers.
State* driver_state = nullptr;

CUcontext current_context() {
  require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  return context_stack().back();
}

}  // namespace

// A GPU without a display lets a kernel run for ever.
// What kernels print goes to the program's standard output, as it does with NVIDIA's driver.
State::State()
    : engine(create({.time_limit = std::chrono::hours(24 * 365)},
                    {.print = [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); },
                     .lasting_heap = true})) {
  for (CUdevice device = 0; device < device_count(); ++device)
    primaries.push_back(contexts.add({.active = false, .device = device, .is_primary = true}));
}

int device_count() {
  static const int count = [] {
    const std::string digit = environment_variable("LOCKSTEP_CPU_DEVICES");
    return digit.size() == 1 && digit >= "1" && digit <= "8" ? digit[0] - '0' : 1;
  }();
  return count;
}

CUcontext State::context_of(CUstream stream) const {
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  return is_default ? current_context() : streams.at(stream).context;
}

CUcontext State::usable(CUcontext handle) const {
  const Context& context = contexts.at(handle, CUDA_ERROR_INVALID_CONTEXT);
  require(context.active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  if (context.fault != CUDA_SUCCESS) throw Refusal(context.fault, context.fault_reason);
  return handle;
}

void State::clear(CUcontext context) {
  resources.destroy_objects_of(context);
  code.unload_modules_of(context);
  memory.remove_all_of(context);
  std::erase_if(graphs.allocations,
                [&](const auto& entry) { return memory.region_at(entry.first) == nullptr; });
  for (CUstream stream : streams.owned_by(context)) streams.remove(stream);
  for (CUevent event : events.owned_by(context)) events.remove(event);
  Context& old = contexts.at(context);
  old = {.active = false, .device = old.device, .is_primary = old.is_primary, .users = old.users};
}

std::vector<CUcontext>& context_stack() {
  // A pointer, because a program's exit handlers make calls after the destructors of thread_locals have run.
  thread_local std::vector<CUcontext>* stack = nullptr;
  if (stack == nullptr) {
    stack = new std::vector<CUcontext>;
    at_thread_exit([] { delete std::exchange(stack, nullptr); });
  }
  return *stack;
}

Locked::Locked() : lock_(driver_lock) {
  require(driver_state != nullptr, CUDA_ERROR_NOT_INITIALIZED);
}

State& Locked::operator*() const {
  return *driver_state;
}

void require_device(CUdevice device) {
  require(device >= 0 && device < device_count(), CUDA_ERROR_INVALID_DEVICE);
}

void cuInit(unsigned flags) {
  require(flags == 0);
  const std::lock_guard lock(driver_lock);
  if (driver_state == nullptr) driver_state = new State;
}

namespace exported {
#include "cpu_driver/exports.inc"
}

}  // namespace lockstep::engine::cpu::libcuda
