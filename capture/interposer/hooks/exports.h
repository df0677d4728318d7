#pragma once

#include "capture/channel.h"

namespace lockstep::capture {

/// The function that stands in for a call, whether the table knows it or not.
void* stand_in(CallId id);

}  // namespace lockstep::capture
