#pragma once

// Holds the kernels of an AMD code object against recorded launches. It needs no device.

#include "engine/common/native_module.h"
#include "module/binary/code_object.h"

namespace lockstep::engine {

std::vector<trace::Parameter> parameters_of(const module::CodeObject::Kernel& kernel);
NativeModule list_code_object(const module::CodeObject& object);

/// Throws Unsupported unless a device with `shared_limit` bytes of shared memory for a block can start it so.
void require_fit(const module::CodeObject::Kernel& kernel, const trace::Launch& launch,
                 uint64_t shared_limit);

}  // namespace lockstep::engine
