// The library's exports: one function for each line of the call table.

#include "capture/interposer/hooks/hooks.h"

namespace lockstep::capture {
namespace {

using namespace cuda;

CUresult conclude(Call& call) {
  const CUresult result = call.forward();
  if (call.is_recorded()) Process::get().recording().after_call(result);
  return result;
}

template <class T>
uint64_t to_word(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class Hook, class... Parameters>
CUresult call_hook(CallId id, const Hook& hook, Parameters... parameters) {
  const Arguments arguments{to_word(parameters)...};
  Call call(id, arguments);
  hook(call);
  return conclude(call);
}

[[gnu::noinline]] CUresult pass_on(CallId id, const Arguments& arguments, const Floats& floats) {
  Call call(id, arguments, floats);
  if (call.effect() != Effect::none) hooks::unmodelled(call);
  return conclude(call);
}

template <CallId Id>
CUresult unknown_call(LOCKSTEP_ANY_PARAMETERS) {
  return pass_on(Id, LOCKSTEP_ANY_ARGUMENTS);
}

template <size_t... Index>
void* unknown_wrapper(size_t index, std::index_sequence<Index...>) {
  static constexpr std::array functions{unknown_call<std::size(calls) + Index>...};
  return reinterpret_cast<void*>(functions.at(index));
}

}  // namespace

/// The auditor tells the interposer from a driver by this symbol.
extern "C" [[gnu::visibility("default")]] void lockstep_interposer() {}

#define EXPORT extern "C" [[gnu::visibility("default")]] CUresult
#define HOOKED(id, symbol, parameters, hook, ...)           \
  EXPORT symbol parameters {                                \
    return call_hook(                                       \
        id, [&](Call& call) { hooks::hook; }, __VA_ARGS__); \
  }
#define FORWARDED(id, symbol)                   \
  EXPORT symbol(LOCKSTEP_ANY_PARAMETERS) {      \
    return pass_on(id, LOCKSTEP_ANY_ARGUMENTS); \
  }
#include "capture/exports.inc"
#undef HOOKED
#undef FORWARDED

void* hooks::wrapper_for(CallId id) {
#define HOOKED(id, symbol, ...) reinterpret_cast<void*>(capture::symbol),
#define FORWARDED(id, symbol) reinterpret_cast<void*>(capture::symbol),
  static void* const exports[] = {
#include "capture/exports.inc"
  };
  if (id < std::size(exports)) return exports[id];
  return unknown_wrapper(id - std::size(exports), std::make_index_sequence<max_unknown_calls>());
}

}  // namespace lockstep::capture
