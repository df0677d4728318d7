#pragma once

#include "module/binary/code_object.h"

namespace lockstep::module {

struct MetadataNote {
  std::string target;  ///< As in "gfx1201", without features. Empty before version 4 of code objects.
  std::vector<CodeObject::Kernel> kernels;
};

/// What a code object's MessagePack note describes. Throws an Error on a malformed one.
MetadataNote read_metadata_note(ByteView note);

}  // namespace lockstep::module
