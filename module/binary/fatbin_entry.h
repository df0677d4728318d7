#pragma once

#include <cstdint>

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

}  // namespace lockstep::module
