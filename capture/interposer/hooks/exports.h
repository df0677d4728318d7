#pragma once

#include "capture/channel.h"

namespace lockstep::capture {

/// The interposer's function that the program gets for a call, whether the table knows the call or not.
void* wrapper_for(CallId id);

}  // namespace lockstep::capture
