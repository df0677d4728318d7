#pragma once

#include "capture/interposer/process.h"

/// One function for each modelled call, with the call's own parameters. It need not forward the call, and
/// must not throw: record() catches what the recording throws.
namespace lockstep::capture::hooks {

using namespace cuda;

#include "capture/hooks.inc"

/// The hook of every other call.
void unmodelled(Call& call);

/// Runs `work(recording)`. What it cannot record is a blind spot.
template <class Work>
void or_go_blind(Call& call, Recording& recording, const Work& work) {
  try {
    work(recording);
  } catch (const Error& error) {
    if (fault_in(error)) throw;
    recording.outbox.blind_spot(call.symbol(), error.what());
  }
}

/// Forwards the call and, if it succeeds, runs `work(recording)` through or_go_blind().
template <class Work>
void record_or_go_blind(Call& call, const Work& work) {
  record_success(call, [&](Recording& recording) { or_go_blind(call, recording, work); });
}

/// As record_or_go_blind(), for a call that creates something. Runs `work(recording, context)` with the
/// context of `stream` current.
template <class Work>
void record_creation(Call& call, const Work& work, CUstream stream = nullptr) {
  record_or_go_blind(call, [&](Recording& recording) {
    Context* context = recording.contexts.of(call.symbol(), stream);
    if (context == nullptr) fail("it ran with no current context");
    const ContextScope scope(*context);
    work(recording, *context);
  });
}

}  // namespace lockstep::capture::hooks
