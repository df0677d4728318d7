#pragma once

// GPU code as a program hands it to the driver: PTX text, a cubin, or a fatbin that holds several.

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace lockstep::module {

enum class CodeKind : uint8_t { ptx, cubin };

struct Code {
  CodeKind kind = CodeKind::ptx;
  uint32_t architecture = 0;  ///< 89 for sm_89.
  Bytes bytes;                ///< Decompressed; PTX without trailing NULs.
};

/// The PTX texts and cubins in an image. Throws an Error on a malformed one.
std::vector<Code> unpack(ByteView image);

/// The PTX for the newest architecture up to `architecture`, or else the oldest; nothing if it has none.
std::optional<std::string> find_ptx(ByteView image, uint32_t architecture = UINT32_MAX);

/// The `.global` and `.const` variables defined by the code that a device of `architecture` loads, or by
/// the newest PTX if none suits it.
std::vector<std::string> variable_names(ByteView image, uint32_t architecture);

}  // namespace lockstep::module
