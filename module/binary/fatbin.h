#pragma once

#include "module/image.h"

namespace lockstep::module {

/// Precedes each piece of code in a fatbin.
struct EntryHeader {
  enum Kind : uint16_t { ptx = 1, cubin = 2 };
  enum Flags : uint64_t { lz4 = 0x2000, zstd = 0x8000, exact = 0x100000, family = 0x200000 };

  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;  ///< With padding.
  uint32_t compressed_size;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t architecture;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpacked_size;
};

static_assert(sizeof(EntryHeader) == 64);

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
