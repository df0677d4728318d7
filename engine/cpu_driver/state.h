#pragma once

// What the CPU driver knows, and its calls.
//
// Its devices share one engine, and so reach each other's memory. Every call finishes its work before it
// returns, which is one of the orders that streams allow.

#include <chrono>
#include <mutex>
#include <set>

#include "cuda/driver.h"
#include "engine/cpu_driver/code.h"
#include "engine/cpu_driver/graphs.h"

/// Starts the definition of one of the library's exports. Those with parameter types in the table are
/// generated.
#define LOCKSTEP_EXPORT extern "C" __attribute__((visibility("default"))) CUresult

namespace lockstep::engine::cpu::libcuda {

struct Context {
  unsigned flags = 0;
  bool active = true;
  CUresult fault = CUDA_SUCCESS;  ///< Once a kernel has faulted, every call in the context returns this.
  std::string fault_reason;
  CUdevice device = 0;
  bool is_primary = false;
  unsigned users = 0;  ///< Of a primary context.
  std::map<CUlimit, size_t> limits{{CU_LIMIT_STACK_SIZE, 1024},
                                   {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
                                   {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20}};
};

struct Stream {
  CUcontext context = nullptr;
};

struct Event {
  CUcontext context = nullptr;
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

struct Pool {};

using SharedHandle = std::shared_ptr<const ExternalHandle>;

struct ExternalMemory {
  SharedHandle file;
  uint64_t size = 0;
};

/// LOCKSTEP_CPU_DEVICES, from 1 to 8; else 1.
int device_count();

struct Link {
  std::vector<std::string> inputs;
  std::string output;
};

struct State {
  State();

  /// The context of a stream that the program passed, which may be a default one.
  CUcontext context_of(CUstream stream) const;
  /// Returns `handle`, or throws if that context is destroyed or has faulted.
  CUcontext usable(CUcontext handle) const;
  /// The same for the context of a stream; by default, the current one.
  CUcontext usable_context(CUstream stream = nullptr) const { return usable(context_of(stream)); }
  /// Frees all that the context owns, and leaves it inactive.
  void clear(CUcontext context);

  std::unique_ptr<Engine> engine;
  Resources resources{*engine};
  DeviceMemory memory{*engine, resources};
  Code code{*engine, memory};
  /// Destroyed contexts stay, inactive, since other threads may still have them current.
  HandleTable<CUcontext, Context> contexts;
  HandleTable<CUstream, Stream> streams;
  std::multiset<CUstream> held_streams;  ///< Those whose host functions are running.
  HandleTable<CUevent, Event> events;
  std::vector<CUcontext> primaries;  ///< By device.
  HandleTable<CUmemoryPool, Pool> pools;
  CUmemoryPool default_pool = pools.add({});
  HandleTable<CUexternalMemory, ExternalMemory> external_memories;
  HandleTable<CUexternalSemaphore, SharedHandle> external_semaphores;
  HandleTable<CUlinkState, Link> links;
  Graphs graphs;
};

/// The calling thread's contexts; the last is current.
std::vector<CUcontext>& context_stack();

/// The State, under the driver's lock. Throws before cuInit.
class Locked {
 public:
  Locked();
  State& operator*() const;
  State* operator->() const { return &**this; }

 private:
  std::lock_guard<std::mutex> lock_;
};

void require_device(CUdevice device);

// A function for each call that the `cpu` column of schemas/cuda_calls.txt gives this driver. It refuses by
// throwing.
#include "cpu_driver/calls.inc"

}  // namespace lockstep::engine::cpu::libcuda
