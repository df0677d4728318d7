#pragma once

#include "capture/interposer/process.h"

/// One function for each modelled call, with the call's own parameters. It need not forward the call, and
/// must not throw: record() catches what the recording throws.
namespace lockstep::capture::hooks {

using namespace cuda;

#include "capture/hooks.inc"

/// The hook of every other call.
void unmodelled(Call& call);

}  // namespace lockstep::capture::hooks
