#pragma once

#include "module/image.h"

namespace lockstep::module {

enum class Compression : uint8_t { none, lz4, zstd };

/// Which devices can run a piece of code, beside those of its own architecture.
enum class Reach : uint8_t {
  usual,   ///< PTX: all later ones. A cubin: later ones of the same major version.
  family,  ///< As in sm_100f: later ones of the same major version.
  exact,   ///< As in sm_90a: none.
};

/// PTX or a cubin as it lies in an image.
struct PackedCode {
  CodeKind kind = CodeKind::ptx;
  uint32_t architecture = 0;
  Reach reach = Reach::usual;
  Compression compression = Compression::none;
  ByteView bytes;
  uint64_t unpacked_size = 0;
};

/// Lists a fatbin's PTX and cubins without decompressing any. Throws an Error on a malformed one.
std::vector<PackedCode> read_fatbin(ByteView fatbin);

Code decompress(const PackedCode& packed);

}  // namespace lockstep::module
