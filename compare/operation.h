#pragma once

#include "trace/event.h"

namespace lockstep::compare {

/// What a step does, in the terms of policies and reports.
enum class Operation : uint8_t {
  unmodelled,  ///< A call that the recorder could name but not describe.
  launch,
  upload,
  readback,
  copy,  ///< Within the device.
  fill,
  file,  ///< `lockstep compare` treats each pair of files as a step.
};

const char* to_string(Operation operation);
Operation operation_of(const trace::Step& step);

}  // namespace lockstep::compare
