#pragma once

// Every export of the driver API, from schemas/cuda_calls.txt.

#include <string_view>

#include "cuda/abi.h"

namespace lockstep::cuda {

/// The newest CUDA version that the table describes.
constexpr int table_version = 13000;

/// What a call means for a recording. The table's header explains each.
enum class Effect : uint8_t { modelled, none, step, blind };

struct CallInfo {
  const char* symbol;
  std::string_view name;  ///< As cuGetProcAddress takes it; followed by a NUL.
  int version;
  bool per_thread;  ///< Its null stream is the per-thread default stream.
  Effect effect;
  std::string_view arguments;  ///< For each integer argument, 'i' (32 bits) or 'w' (64).
};

/// A call's variant for the per-thread default stream (_ptsz, _ptds) comes right after it.
inline constexpr CallInfo calls[] = {
#include "cuda/calls.inc"
};

/// The export that cuGetProcAddress means by these arguments; null if the table has none.
constexpr const CallInfo* find_call(std::string_view name, int version, bool per_thread) {
  const CallInfo* found = nullptr;
  for (const CallInfo& call : calls) {
    if (call.version > version || (call.per_thread && !per_thread) || call.name != name) continue;
    if (found == nullptr || call.version >= found->version) found = &call;
  }
  return found;
}

}  // namespace lockstep::cuda
