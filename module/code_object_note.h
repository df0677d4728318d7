#pragma once

#include "module/code_object.h"

namespace lockstep::module {

/// The kernels that a code object's MessagePack note describes. Throws an Error on a malformed one.
std::vector<CodeObject::Kernel> read_metadata_note(ByteView note);

}  // namespace lockstep::module
