// cuGetProcAddress: the program gets wrappers for the functions that the driver hands out.

#include <algorithm>

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture::hooks {
namespace {

/// Null if the driver has nothing under that name and version.
void* ask_driver(const CallInfo& info) {
  constexpr int first_per_thread_version = 7000;
  const int version = info.per_thread ? std::max(info.version, first_per_thread_version) : info.version;
  const uint64_t flags =
      info.per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  const Driver& driver = Process::get().driver();
  const char* name = info.name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  void* function = nullptr;
  const CUresult result = driver.cuGetProcAddress != nullptr
                              ? driver.cuGetProcAddress(name, &function, version, flags, nullptr)
                              : attempt(driver.cuGetProcAddress_v1, name, &function, version, flags);
  return result == CUDA_SUCCESS ? function : nullptr;
}

/// The table's entry for `function`. The driver must agree: a newer one may have a newer ABI under the same
/// name, which must not reach a hook.
const CallInfo* identify(const char* name, int version, bool per_thread, void* function) {
  for (const bool variant : {per_thread, false}) {
    const CallInfo* info = find_call(name, version, variant);
    if (info == nullptr) continue;
    void* expected = ask_driver(*info);
    if (expected == function || (expected == nullptr && version <= table_version)) return info;
  }
  return nullptr;
}

/// Nothing when there is no wrapper left.
std::optional<CallId> adopt_unknown(Channel& channel, const char* name, void* function) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Process& process = Process::get();
  for (size_t index = 0; index < max_unknown_calls; ++index) {
    const auto id = static_cast<CallId>(std::size(calls) + index);
    auto& stored_name = channel.unknown_names[index];
    if (process.real(id) == nullptr) {
      std::string_view(name).copy(stored_name, sizeof stored_name - 1);
      process.set_real(id, function);
    }
    if (process.real(id) == function) return id;
  }
  return std::nullopt;
}

}  // namespace

void hand_out_wrapper(Call& call, const char* name, void** function, int version, uint64_t flags) {
  if (!call.is_recorded() || !call.succeeds() || *function == nullptr) return;
  Process& process = Process::get();
  const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  if (const CallInfo* info = identify(name, version, per_thread, *function)) {
    const auto id = static_cast<CallId>(info - calls);
    if (process.real(id) == nullptr) process.set_real(id, *function);
    *function = wrapper_for(id);
  } else if (const std::optional<CallId> id = adopt_unknown(*process.channel(), name, *function)) {
    *function = wrapper_for(*id);
  } else {
    record(call, [&](Recording& recording) {
      recording.outbox.blind_spot(call.symbol(), "the program looked up too many unknown functions");
    });
  }
}

}  // namespace lockstep::capture::hooks
